"""Putting an adapter into a host's files, and taking it out again."""
