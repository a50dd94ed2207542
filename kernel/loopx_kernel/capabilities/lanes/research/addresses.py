"""Web addresses, as they turn up in what people write."""

import re
from urllib.parse import unquote

URL = r"https?://(?:(?![,;]https?:)[^\s()<>\[\]\"“”`]|\([^\s()<>]*\))+"
TRAILING = ".,;:!?'’*_"
"""What ends the sentence, and not the address."""


def addresses_in(text: str) -> list[str]:
    return list(dict.fromkeys(url.rstrip(TRAILING) for url in re.findall(URL, text, re.I)))


def same_page(address: str) -> str:
    """What stays the same however the address is written."""
    host, _, path = address.partition("#")[0].partition("://")[2].partition("/")
    return f"{host.lower()}/{unquote(path).rstrip('/')}"
