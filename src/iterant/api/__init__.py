"""From a caller's arguments to a run, and back to stored runs. The fronts share this."""
