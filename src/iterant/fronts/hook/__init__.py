"""iterant inside a coding agent that the user has open: its Stop hook runs the checks."""
