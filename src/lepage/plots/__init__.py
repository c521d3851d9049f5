"""Figures from arrays, laws and results."""
