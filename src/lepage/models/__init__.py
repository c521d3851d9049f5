"""Regression, autoregression, state space, growth, species and mixtures."""
