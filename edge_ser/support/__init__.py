"""Utilities for files, text and processes, independent of speech."""
