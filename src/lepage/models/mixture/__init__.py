"""Dirichlet and Pitman–Yor mixtures of normal laws."""
