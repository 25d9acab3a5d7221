"""Graph generators, graph files and mixing weights."""
