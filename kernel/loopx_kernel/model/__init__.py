"""What a provider in another package imports."""
