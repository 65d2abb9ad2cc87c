"""Scenarios: a team of agents, described in one file and started all or nothing."""
