"""Ways in besides the command and the Python API. Each is a thin layer over `iterant.api`."""
