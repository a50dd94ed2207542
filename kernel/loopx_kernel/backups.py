"""Copies of a project's store, kept outside it, and the way back from one."""

from loopx_kernel.capabilities.backups.operators import Backups

__all__ = ["Backups"]
