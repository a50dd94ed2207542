"""Dialogs, each loaded when it is first opened so that the first frame does not wait for it."""
