"""A stable law fitted to a sample: estimates, risk and goodness of fit."""
