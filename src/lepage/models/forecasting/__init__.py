"""Forecasts and back-tests of any model that gives the law of its next value. See ``process``."""
