"""Group effects, and fixed factors with many levels. Start at ``regress.py``."""
