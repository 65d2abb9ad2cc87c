"""Sessions: planning, launching, watching, stopping and removing agents, and saving their work."""
