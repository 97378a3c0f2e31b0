"""From questions by name to ranked answers, for each kind of data."""
