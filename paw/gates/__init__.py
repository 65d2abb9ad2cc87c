"""Runs the configured checks on a commit, in a worktree as clean as a fresh clone."""
