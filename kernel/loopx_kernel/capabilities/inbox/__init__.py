"""What in a project needs its owner, and what has happened since they last looked."""
