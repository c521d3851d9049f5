"""The diversity of communities: Hill numbers, and what two samples have in common."""
