"""Optimiser, samplers, priors, diagnostics and results. Nothing here knows a model."""
