"""What a board is drawn from, and taking back a move made on it."""
