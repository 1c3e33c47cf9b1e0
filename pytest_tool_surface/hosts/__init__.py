"""What runs inside an agent's host: MCP server, hook protocol, harness bundle."""
