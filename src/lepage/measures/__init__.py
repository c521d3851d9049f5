"""Sums over Poisson arrivals: the series of a stable law, random measures and their laws."""
