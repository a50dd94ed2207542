"""Processes, git, locks and the working tree: all that differs between operating systems."""
