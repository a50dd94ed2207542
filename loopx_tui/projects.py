"""The user's list of connected projects, which the Goals view and the daemon walk.

Each project is one symbolic link, so that processes which connect at the same moment cannot
lose each other's entries, and removing a link by hand forgets the project.
"""

import contextlib
import hashlib
import os

from loopx_kernel.system import files, private
from loopx_kernel.system.location import user_folder


def _folder() -> str:
    return os.path.join(user_folder("data"), "projects")


def remember(root: str) -> None:
    """Add a project to the list. A home that cannot be written never stops the caller's work."""
    root = os.path.realpath(root)
    name = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
    with contextlib.suppress(OSError):
        private.make_folder(_folder())
        files.point(os.path.join(_folder(), name), root)
        for link, other in _links().items():  # Reached only when the list has grown.
            if _was_deleted(other):
                os.unlink(link)


def _was_deleted(root: str) -> bool:
    """Whether the project is gone.

    A missing or empty parent folder may only be an unmounted disk.
    """
    with contextlib.suppress(OSError):
        siblings = os.listdir(os.path.dirname(root))
        return bool(siblings) and not os.path.lexists(root)
    return False


def _links() -> dict[str, str]:
    try:
        return {
            link: root for link in files.paths_in(_folder()) if (root := files.pointed_at(link))
        }
    except OSError:
        return {}


def connected() -> list[str]:
    """The remembered projects whose state is still there, in order of path."""
    return sorted(root for root in _links().values() if os.path.isdir(os.path.join(root, ".loopx")))
