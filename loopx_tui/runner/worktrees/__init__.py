"""The git worktrees that the runner owns, outside the project."""
