"""Regression on a curve: ``program`` compiles its formula, and ``model`` fits it."""
