"""Each Python in a worktree runs this first, as `sitecustomize`.

An editable install makes Python import the owner's checkout from anywhere. This turns each such
import to the same place in the worktree. It must run on any Python 3, with nothing installed.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_CHECKOUT = os.environ.get("LOOPX_CHECKOUT", "") + "/"
_WORKTREE = os.environ.get("LOOPX_WORKTREE", "") + "/"


def _twin(path: str) -> str:
    """The same path in the worktree.

    Installed libraries are not redirected, even in the checkout.
    """
    real = os.path.realpath(path) + "/"
    if not real.startswith(_CHECKOUT) or real.startswith(_WORKTREE):
        return path
    kept = ("/site-packages/", "/dist-packages/", "/lib/python", "/lib64/python")
    inside = real[len(_CHECKOUT) - 1 :]
    return path if any(part in inside for part in kept) else (_WORKTREE + inside[1:])[:-1]


class _Finder:
    """Redirects editable installs that use their own import finder, or links."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        finders = [f for f in sys.meta_path if f is not cls and hasattr(f, "find_spec")]
        # Avoid recursion: an earlier finder may also delegate to all the others.
        if name in _sought:
            return None
        _sought.add(name)
        try:
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            _sought.discard(name)
        if spec is None:
            return None
        if not (spec.has_location and spec.origin):
            folders = list(spec.submodule_search_locations or ())
            if (twins := list(map(_twin, folders))) != folders:
                spec.submodule_search_locations = twins
            return spec
        if (twin := _twin(spec.origin)) == spec.origin:
            return spec
        if not os.path.exists(twin):
            raise ModuleNotFoundError(f"No module named {name!r} in this worktree", name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, twin)


_sought: set[str] = set()


def _take_over() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [_twin(entry) if entry else entry for entry in sys.path if entry != here]
    sys.meta_path.insert(0, _Finder)
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # Run the `sitecustomize` that this one shadows, if any.
    except ImportError:
        sys.modules[__name__] = ours


if __name__ == "sitecustomize" and _CHECKOUT != "/":
    _take_over()
