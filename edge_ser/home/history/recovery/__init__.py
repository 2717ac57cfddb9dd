"""Recovering events from other files: backups, damaged histories and snapshots."""
