# @package _global_
dataset:
  _target_: crossnet.readers.sets.nsf_dblp.nsf_dblp
  nsf_path: null  # one of NSF's yearly archives, or a folder of archives or of their files
  dblp_path: null  # dblp.xml or dblp.xml.gz
  years: null  # [first, last], for awards and papers alike
  venues: null  # dblp's keys or titles, such as [kdd, journals/tkde]
  former_investigators: true
  times: false  # true splits by year, and false by award and paper; the paper has split.by=random
