"""The coding agents that iterant knows. Nothing here starts a process."""
