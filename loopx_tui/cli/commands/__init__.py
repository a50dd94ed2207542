"""The commands, one module per area. Only the one that is called is imported."""
