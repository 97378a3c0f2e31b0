"""Whole jobs: from a config to a finished run folder, or to an answer without one."""
