"""Copies of a store that follow its writes."""
