"""The page that shows runs to people, served live or written as one file."""
