"""Paired devices and pairing codes. Each is one file, named by the hash of its secret.

A sandboxed worker can read whatever the user can, so no secret is kept.
"""

import hashlib
import json
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopx_kernel import NotFound
from loopx_kernel.capabilities.notices.links import page_file
from loopx_kernel.core.model.text import summary
from loopx_tui import user_files

CODE_SECONDS = 600
DEVICE_SECONDS = 90 * 86_400


class Device(NamedTuple):
    digest: str
    name: str
    paired_at: float

    @property
    def id(self) -> str:
        return self.digest[:8]


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _codes() -> Path:
    return Path(page_file("codes"))


def _devices() -> Path:
    return Path(page_file("devices"))


def cookie_name() -> str:
    """A name for each home folder: cookies ignore ports, so a demo's would replace the real one."""
    return f"loopx-{_digest(str(_devices()))[:8]}"


def new_code() -> str:
    for old in _codes().glob("[0-9a-f]*"):
        if not _is_fresh(old):
            old.unlink(missing_ok=True)
    code = secrets.token_urlsafe(16)
    user_files.write_own(_codes() / _digest(code), str(time.time()).encode())
    return code


def _is_fresh(code_file: Path) -> bool:
    with suppress(OSError, ValueError):
        return 0 <= time.time() - float(code_file.read_text("ascii")) < CODE_SECONDS
    return False


def pair(code: str, name: str) -> str | None:
    """Trade a code for a new device's secret.

    If two requests race, only one can remove the file.
    """
    code_file = _codes() / _digest(code)
    if not _is_fresh(code_file):
        return None
    try:
        code_file.unlink()
    except FileNotFoundError:
        return None
    secret, about = secrets.token_urlsafe(32), [summary(name, 60) or "A browser", time.time()]
    user_files.write_own(_devices() / _digest(secret), json.dumps(about).encode())
    return secret


def _read(digest: str) -> Device | None:
    with suppress(OSError, ValueError, TypeError):
        name, paired_at = json.loads((_devices() / digest).read_bytes())
        if time.time() - paired_at < DEVICE_SECONDS:
            return Device(digest, str(name), paired_at)
    return None


def holding(secret: str) -> Device | None:
    """The device with this secret. It is read each time, so that revoking takes effect at once."""
    return _read(_digest(secret))


def paired() -> list[Device]:
    found = filter(None, (_read(path.name) for path in _devices().glob("[0-9a-f]*")))
    return sorted(found, key=lambda device: device.paired_at)


def revoke(device_id: str) -> Device:
    for device in paired():
        if device.id == device_id:
            (_devices() / device.digest).unlink(missing_ok=True)
            return device
    raise NotFound("no_device", f"No device {summary(device_id, 40)} is paired.")


def revoke_all() -> list[Device]:
    gone = paired()
    for path in (*_codes().glob("[0-9a-f]*"), *_devices().glob("[0-9a-f]*")):
        path.unlink(missing_ok=True)
    return gone
