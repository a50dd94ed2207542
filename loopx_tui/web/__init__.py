"""The page that `loopx serve` shows: the owner's judgment, from a browser or a phone."""
