"""What every layer speaks, and so may a provider in another package."""
