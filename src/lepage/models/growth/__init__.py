"""The growth model in which innovations are the draws of a Pitman–Yor process."""
