_target_: null  # no pair feature besides the built-in ones; see docs/extending.md
