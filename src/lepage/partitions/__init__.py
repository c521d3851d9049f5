"""Pitman–Yor partitions: probabilities, block counts and sampling; observed counts."""
