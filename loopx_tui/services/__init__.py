"""What more than one front end does."""
