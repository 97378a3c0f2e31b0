_target_: null  # no metric besides the built-in ones; see docs/extending.md
