# @package _global_
defaults:
  - override /kind: bipartite
  - override /model: auto
# Your own links between two or more sides: a folder, or one file. See docs/bipartite.md.
dataset:
  _target_: crossnet.readers.bipartite.folder.read_bipartite
  path: ???
  sides: null  # the headings of the links' columns, and the names of the sides' folders; [left, right]
  values: links  # values other than 0 and 1 are the strengths of links; or ratings, to be predicted
  one_set: null  # are both sides the same nodes? By default, if their tables are the same
  neighbours: 20  # of each node, in a graph made from features
  tfidf: null  # by default, for features that are mostly zero and never negative
  header: null  # true or false, where a first row has no known headings
  encoding: null  # of files that are neither UTF-8 nor UTF-16; cp1252 by default
  decimal: null  # point or comma, where a number such as 1,234 is ambiguous
  columns:  # another heading, a position from 1 in a table without a header, or false to ignore
    left: null
    right: null
    value: null
    label: null
    time: null
    source: null
    target: null
    weight: null
    node: null
    name: null
