"""Confines an agent, and the commands that run its code."""
