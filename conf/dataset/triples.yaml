# @package _global_
defaults:
  - override /kind: triples
  - override /model: bridge
# Your own tables of head, relation and tail: a folder of graphs, one graph's folder, or one file. See docs/data.md.
dataset:
  _target_: crossnet.readers.graphs.folder.read_knowledge_graphs
  path: ???
  align: files  # or names: nodes with equal names are anchors too
  header: null  # true or false, where a first row has no known headings
  encoding: null  # of files that are neither UTF-8 nor UTF-16; cp1252 by default
  decimal: null  # point or comma, where a number such as 1,234 is ambiguous
  columns:  # another heading, a position from 1 in a table without a header, or false to ignore
    head: null
    relation: null
    tail: null
    time: null
    node: null
    name: null
    type: null
    label: null
