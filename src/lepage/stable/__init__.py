"""The α-stable law: parameterizations, integral, tables, sampling and quick estimators."""
