"""Finds the specs of a repository and turns them into tasks."""
