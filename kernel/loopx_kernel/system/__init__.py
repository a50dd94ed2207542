"""Processes, git, paths and file modes: all that differs between operating systems."""
