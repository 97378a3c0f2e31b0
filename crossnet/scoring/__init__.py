"""What a fit leaves, and the baselines: scorers of links."""
