"""Cards, evidence and changes as lines of text with tones (named styles), for the board
and page.
"""
