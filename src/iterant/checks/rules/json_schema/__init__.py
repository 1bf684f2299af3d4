"""JSON Schema itself: its drafts and keywords, and the validator."""
