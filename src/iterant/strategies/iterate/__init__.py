"""The criteria loop: work, evaluate every criterion, decide, diagnose."""
