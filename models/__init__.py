"""The build of the two shipped models: `python -m models.build`. It is not part of the wheel."""
