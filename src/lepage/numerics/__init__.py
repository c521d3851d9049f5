"""Compilation, threads, special functions and the base of all laws."""
