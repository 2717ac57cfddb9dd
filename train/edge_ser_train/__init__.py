"""Training on the desktop: from labelled recordings to a run directory."""
