defaults:
  - structural
