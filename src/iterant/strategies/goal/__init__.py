"""The goal loop: decompose, execute, observe, reflect, decide."""
