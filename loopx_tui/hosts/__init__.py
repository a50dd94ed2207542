"""Adapters for the programs that agents run in. Hooks import this package, so it stays empty."""
