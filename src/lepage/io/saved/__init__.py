"""Saved fits. ``kinds`` says what each kind of fit keeps, and ``archive`` how that is written."""
