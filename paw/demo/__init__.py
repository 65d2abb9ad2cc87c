"""Scripted agents in a scratch repository, for a first look."""
