"""Monitors are todos that watch something outside the project, through a provider."""
