"""Linear regression with stable, Student-t or normal noise."""
