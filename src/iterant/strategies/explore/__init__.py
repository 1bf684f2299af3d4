"""Iterative reflective expansion: a search over lines of reasoning."""
