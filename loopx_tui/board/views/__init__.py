"""The tabs of the board: each is a `View`, loaded when it is first shown."""
