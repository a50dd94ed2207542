"""Web addresses, as they turn up in what people write."""

import re
from urllib.parse import unquote

URL = r"https?://(?:(?![,;]https?:)[^\s()<>\[\]\"“”`]|\([^\s()<>]*\))+"
TRAILING = ".,;:!?'’*_"
"""Punctuation after an address that belongs to the sentence."""


def addresses_in(text: str) -> list[str]:
    return list(dict.fromkeys(url.rstrip(TRAILING) for url in re.findall(URL, text, re.I)))


def same_page(address: str) -> str:
    """A key that is equal for different spellings of one address."""
    host, _, path = address.partition("#")[0].partition("://")[2].partition("/")
    return f"{host.lower()}/{unquote(path).rstrip('/')}"
