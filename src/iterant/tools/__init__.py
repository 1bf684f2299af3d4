"""What a model can call: functions, the shell, files and MCP servers."""
