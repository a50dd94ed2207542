"""The working tree, as proof sees it."""
