"""Named numbers about pairs of nodes, and the graph layouts that they are counted in."""
