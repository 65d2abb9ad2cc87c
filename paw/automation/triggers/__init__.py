"""Triggers: actions that the broker takes on a schedule, or when files change."""
