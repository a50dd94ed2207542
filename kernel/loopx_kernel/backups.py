"""Backups of a project's store, kept outside the project, and restoring from them."""

from loopx_kernel.capabilities.backups.operators import Backups

__all__ = ["Backups"]
