"""Tasks solved against tokens spent, for iterant and for what one would do without it."""
