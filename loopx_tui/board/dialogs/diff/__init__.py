"""The diff view, where a change is read, commented on, accepted or sent back."""
