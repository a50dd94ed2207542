"""Cards, evidence and changes as lines of toned text, which the board and the page paint."""
