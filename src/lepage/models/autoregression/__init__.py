"""Autoregression with heavy-tailed noise: fits, forecasts and back-tests."""
