"""The run folder, and the run that is opened from it."""
