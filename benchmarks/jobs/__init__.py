"""What six everyday jobs cost a capable model, in calls and in characters of prompt."""
