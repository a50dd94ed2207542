"""The original LoopX's spellings: its flags on the way in, its keys and values on the way out."""
