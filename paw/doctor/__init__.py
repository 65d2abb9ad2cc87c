"""Checks of the machine, the config and the repository, and the self-test."""
