"""Deciding which nodes of different graphs are the same entity."""
