"""Conversion on the desktop: from a run directory to a checked TFLite model."""
