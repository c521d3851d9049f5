"""The families of noise, one to a file. ``families.py`` lists them."""
