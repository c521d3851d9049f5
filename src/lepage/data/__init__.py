"""Columns, labels, calendars and formulas, in memory. Knows no file and no model."""
