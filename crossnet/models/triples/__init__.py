"""The parts for knowledge graphs."""
