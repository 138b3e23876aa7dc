"""What can be asked of the service, written once for the pages, the API and MCP."""
