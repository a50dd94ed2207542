"""What each todo did to the files, its review, and the queue that lands it on the goal's branch."""
