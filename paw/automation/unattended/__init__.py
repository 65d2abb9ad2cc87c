"""Drives a wave of agents to its end with nobody watching."""
