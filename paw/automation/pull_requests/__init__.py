"""Carries a pull request's checks and comments back to its agent."""
