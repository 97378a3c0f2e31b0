"""The data model, and its splits."""
