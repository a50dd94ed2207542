"""Telling the owner, through their notify command, that they are needed."""
