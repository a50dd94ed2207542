"""Read models. They never write."""
