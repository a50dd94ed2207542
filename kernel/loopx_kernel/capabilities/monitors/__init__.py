"""Todos that watch something outside, and the providers that look."""
