"""Plain graphs and triples from a user's own folders and objects."""
