"""Reading a task: its line, and what its wording says about files."""
