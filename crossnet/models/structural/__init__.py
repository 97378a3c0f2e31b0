"""The decoder of `bridge`, which weighs the paths between a pair in all the graphs."""
