"""What stands in for a summary that a worker did not give. It says nothing about the change."""

NO_SUMMARY = {
    "unstated": "The worker gave no result line.",
    "done": "The worker said that it was done.",
    "failed": "The worker said that it had failed.",
    "question": "The worker asked a question.",
}
