"""The folder that a run works in: snapshots, protected paths and the sandbox."""
