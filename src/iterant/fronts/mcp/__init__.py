"""`iterant mcp`: the strategies as tools, for a client on standard input and output."""
