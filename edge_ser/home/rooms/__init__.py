"""Per-room processing: a pipeline for each source, and de-duplication across rooms."""
