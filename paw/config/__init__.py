"""Typed settings, read from the global and the repository config file."""
