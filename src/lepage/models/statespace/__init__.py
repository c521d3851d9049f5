"""Linear state-space models with stable noise."""
