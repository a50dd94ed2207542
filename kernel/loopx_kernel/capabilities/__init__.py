"""Checks, monitors and lanes, and the providers through which they see the world outside."""
