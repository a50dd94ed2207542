"""The types that every layer shares, and that providers in other packages may import."""
