"""The loops. Each asks a `Run` for everything, and does no input or output of its own."""
