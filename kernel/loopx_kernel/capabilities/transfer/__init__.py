"""Bringing work in from files and other tools, and taking a project out whole."""
