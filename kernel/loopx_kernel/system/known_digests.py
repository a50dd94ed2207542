"""The digests of a working tree's files, kept between processes. Losing them costs only time."""

import hashlib
import json
import os
from contextlib import suppress

from loopx_kernel.system import private
from loopx_kernel.system.location import STATE_FOLDER, locate

Digests = dict[str, str]
"""Keyed by a file's stamp and path."""

# Worktrees come and go.
KEPT_TREES = 16


def _path(workdir: str) -> str:
    name = hashlib.sha256(os.fsencode(workdir)).hexdigest()[:16]
    return os.path.join(locate(workdir)[0], STATE_FOLDER, "digests", name)


def load(workdir: str) -> Digests:
    try:
        with open(_path(workdir), "rb") as file:
            return dict(json.load(file))
    except (OSError, ValueError, TypeError):
        return {}


def save(workdir: str, digests: Digests) -> None:
    path = _path(workdir)
    folder = os.path.dirname(path)
    with suppress(OSError):
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        # Writing in place is safe: a half-written file is invalid JSON, and counts as empty.
        with open(path, "w", encoding="ascii", opener=private.opener) as file:
            file.write(json.dumps(digests))
        for old in sorted(os.scandir(folder), key=os.path.getmtime)[:-KEPT_TREES]:
            os.remove(old)
