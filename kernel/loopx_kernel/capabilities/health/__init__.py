"""Recounts and other signs that something is wrong."""
