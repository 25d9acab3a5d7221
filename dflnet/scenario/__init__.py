"""From a config and its seeds to plain data, fixed before the start."""
