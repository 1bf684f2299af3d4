"""Serving runs over HTTP: A2A for programs, and the page for people."""
