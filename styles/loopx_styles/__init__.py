"""Stylesheets and themes of the board, found with importlib.resources."""
