"""The MCP door: tools that call the same functions as the command line."""
