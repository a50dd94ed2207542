"""Reading a change as rows, and reviewing it, for any front end."""
