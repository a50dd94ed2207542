"""Stylesheets and themes of the board."""

import os


def sheet(name: str) -> str:
    """The path of a stylesheet."""
    return os.path.join(os.path.dirname(__file__), f"{name}.tcss")
