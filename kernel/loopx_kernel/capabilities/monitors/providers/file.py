"""Watches a file's or a folder's content. It never quotes the content, since evidence is shared."""

import os
import stat

from loopx_kernel.model.readback import Probe, Readback
from loopx_kernel.system.location import relative
from loopx_kernel.system.survey import file_digest, fingerprint


def _resolve(workdir: str, target: str) -> str:
    return os.path.realpath(os.path.join(workdir, os.path.expanduser(target)))


def leads_outside(root: str, target: str) -> bool:
    return relative(_resolve(root, target), root).split("/")[0] == ".."


def read(probe: Probe) -> Readback:
    path = _resolve(probe.workdir, probe.target)
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        # Waiting for a file to appear is an ordinary thing to watch.
        return Readback("seen", f"{probe.target} does not exist", "absent", {"exists": False})
    if not os.access(path, os.R_OK):
        return Readback.failed(f"{probe.target} cannot be read: permission denied")
    if stat.S_ISDIR(status.st_mode):
        digest, shape = fingerprint(path), "is a folder"
    elif stat.S_ISREG(status.st_mode):
        digest, shape = file_digest(path, status), f"has {status.st_size:,} bytes"
    else:
        return Readback.failed(f"{probe.target} is neither a file nor a folder")
    text = f"{probe.target} {shape} (digest {digest[-12:]})"
    return Readback("seen", text, digest, {"exists": True})
