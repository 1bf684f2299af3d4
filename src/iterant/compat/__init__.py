"""Other libraries' interfaces, on iterant's engine."""
