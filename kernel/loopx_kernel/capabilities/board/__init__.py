"""The data that a board shows, and undo for the moves made on it."""
