"""Read models: the decision, the brief, status and history."""
