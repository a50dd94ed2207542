"""Stylesheets and themes of the board, found with importlib.resources."""

from importlib import resources


def sheet(name: str) -> str:
    """The path of a stylesheet."""
    return str(resources.files(__name__) / f"{name}.tcss")
