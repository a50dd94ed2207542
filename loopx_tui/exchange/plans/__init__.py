"""Markdown plans and checklists as todos: an outline, the tasks in it, and their order."""
