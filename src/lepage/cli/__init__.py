"""The ``lepage`` command."""
