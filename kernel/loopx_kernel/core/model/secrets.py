"""Masks the values of environment variables that are named like secrets, as CI systems do."""

import os
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from loopx_kernel.core.model.text import without_escapes

MASK = "***"
_ENDINGS = ("TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "CREDENTIAL", "CRED")
_WORDS = {"KEY", "PASS", "PWD", "PAT", "AUTH", "AUTHORIZATION", "COOKIE", "DSN", "WEBHOOK"}
# A variable named with one of these says where a secret is, or whose, and is not itself one.
_POINTERS = {"FILE", "PATH", "DIR", "SOCK", "NAME", "USER", "USERNAME", "TYPE", "METHOD", "MODE"}
_SHORTEST = 6
_LONGEST_WORD = 16
_LONGEST_COUNT = 7


def _is_named_like_a_secret(name: str) -> bool:
    words = name.upper().replace("-", "_").split("_")
    if words == ["PWD"] or words[-1] in _POINTERS:
        return False
    return any(w in _WORDS or w.removesuffix("S").endswith(_ENDINGS) for w in words)


@cache
def _secrets_in(name: str, value: str) -> list[str]:
    # A URL can carry a password under any name, such as DATABASE_URL.
    sign_in = value.partition("://")[2].partition("/")[0].rpartition("@")[0]
    found = [sign_in.partition(":")[2]]
    is_count = value.isdigit() and len(value) <= _LONGEST_COUNT and "PASS" not in name.upper()
    is_path = os.path.isabs(value) and os.path.exists(value)
    if _is_named_like_a_secret(name) and not (is_count or is_path):
        found += [value.strip(), *map(str.strip, value.splitlines()), *value.split()[1:2]]
    return [secret for secret in found if len(secret) >= _SHORTEST]


def values(more: Mapping[str, str] | None = None) -> list[str]:
    """The secrets to mask, longest first, so that a shorter one never half masks a longer one."""
    variables = (*os.environ.items(), *(more or {}).items())
    found = {secret for variable in variables for secret in _secrets_in(*variable)}
    found |= {secret.replace("\\", "\\\\").replace('"', '\\"') for secret in found}  # As in JSON.
    return sorted(found, key=len, reverse=True)


@cache
def _distinctive() -> list[str]:
    return [v for v in values() if not (v.isalpha() and v.islower() and len(v) <= _LONGEST_WORD)]


def _masked(text: str, secrets: list[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


def mask_output(text: str, more: Mapping[str, str] | None = None) -> str:
    """Mask secrets in a program's output. `more` holds the extra variables that it was given."""
    secrets = values(more)
    text = _masked(text, [form for secret in secrets for form in (secret, *_encoded(secret))])
    # Colour codes can split a secret, as when grep marks a match. If so, drop the colours.
    plain = without_escapes(text)
    return text if plain == (masked := _masked(plain, secrets)) else masked


@cache
def _encoded(secret: str) -> list[str]:
    """The secret as it looks in a URL, and in base64 at each of the three possible offsets."""
    from base64 import b64encode
    from urllib.parse import quote, quote_plus

    raw = os.fsencode(secret)
    forms = [quote(raw, safe=""), quote(raw), quote_plus(raw), b64encode(raw).decode()]
    for shift in range(3):
        forms.append(b64encode(raw[shift:][: (len(raw) - shift) // 3 * 3]).decode())
    return [form for form in forms if len(form) > _SHORTEST]


def mask_prose(text: str) -> str:
    """Mask secrets in written text, except plain words such as the test password `postgres`."""
    return _masked(text, _distinctive())


def mask_within(data: object, is_kept: Callable[[str], bool] = lambda key: False) -> Any:
    """Apply `mask_prose` to each string in JSON data, except under keys that `is_kept` accepts."""
    if isinstance(data, dict):
        return {k: v if is_kept(k) else mask_within(v, is_kept) for k, v in data.items()}
    if isinstance(data, list):
        return [mask_within(item, is_kept) for item in data]
    return mask_prose(data) if isinstance(data, str) else data


def reread() -> None:
    """Forget the cached secrets. They are cached because an import masks very many texts."""
    _distinctive.cache_clear()
