# @package _global_
# For bipartite data: becomes bridge if the links have times, and otherwise top.
defaults:
  - override /method: top
