"""What the owner has read of each change, and their marks and comments on it."""
