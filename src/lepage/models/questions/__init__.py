"""Questions to a fit: contrasts, slopes, means and tests. ``asked`` has the methods."""
