"""The folder that a run works in: its snapshots, its protected paths and its lock."""
