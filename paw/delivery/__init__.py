"""Gets messages to agents' CLIs, and follows what those are doing."""
