"""Tables of two or more sides from a user's own folders and objects."""
