"""Forecasts of the species that more sampling will find."""
