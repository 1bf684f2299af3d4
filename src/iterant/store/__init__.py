"""Runs and their journals, kept in a database."""
