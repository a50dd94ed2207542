"""Reports on a goal, for people."""
