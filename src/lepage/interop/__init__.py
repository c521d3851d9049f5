"""Thin adapters to other libraries. Each needs its extra."""
