"""Published studies, reproduced as grids of cells that are run once and kept."""
