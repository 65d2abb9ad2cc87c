"""Plans, starts, stops and removes agents. Each step is recorded first, so that a crash can be made good."""
