# Our own MCP server. After changing a tool on purpose: pytest --heavy tests/mcp_server/server.surface.yaml --surface-approve
surfaces:
  offline:
    permissionMode: read-only
    source: {mcp: [python, -m, pytest_tool_surface, mcp]}
    rules: {readOnly: true, subsetOf: gate}
  gate:
    source: {mcp: [python, -m, pytest_tool_surface, mcp, --gate]}
