"""What an agent is given: its briefing, helper scripts, git hooks, stash and MCP servers."""
