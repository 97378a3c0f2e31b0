# @package _global_
# Your own tables: a folder of graphs, one graph's folder, or one file. See docs/data.md.
dataset:
  _target_: crossnet.readers.graphs.folder.read_graphs
  path: ???
  align: files  # or names: nodes with equal names are anchors too
  directed: false  # true, false, or a list of graph names
  header: null  # true or false, where a first row has no known headings
  encoding: null  # of files that are neither UTF-8 nor UTF-16; cp1252 by default
  decimal: null  # point or comma, where a number such as 1,234 is ambiguous
  columns:  # another heading, a position from 1 in a table without a header, or false to ignore
    source: null
    target: null
    weight: null
    time: null
    group: null
    member: null
    node: null
    name: null
    type: null
    label: null
