"""Saves a lane's sources, and reads them back.

An agent gives only addresses, and LoopX fetches the text itself. The text is stored under its hash,
which the lane and the step's evidence both record.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from loopx_kernel.capabilities.lanes.records import Source
from loopx_kernel.capabilities.lanes.research.addresses import addresses_in, same_page
from loopx_kernel.capabilities.lanes.values import Value, storable
from loopx_kernel.core.model.text import clip
from loopx_kernel.core.store.database import Database

MAX_SOURCES = 50
_AT_ONCE = 8
_REASON_BYTES = 300


class Gathered(NamedTuple):
    sources: list[Source]
    """Includes the sources of earlier rounds, which keep their numbers."""
    texts: dict[Source, str]
    """The text of each page that was fetched this time."""
    missed: list[str]
    """Each address that could not be saved, and why."""

    @property
    def value(self) -> Value:
        """The form in which the lane stores this among its facts."""
        addresses = ", ".join(source.address for source in self.sources)
        return Value(addresses, {"saved": self.sources, "missed": self.missed})


def gather(listed: str, sites: Sequence[str], earlier: Sequence[Source], now: float) -> Gathered:
    """Fetch each page whose address is in the text. Nothing is stored yet."""
    from concurrent.futures import ThreadPoolExecutor

    by_page = {same_page(source.address): source for source in earlier}
    wanted = {same_page(address): address for address in addresses_in(listed)}
    if not wanted:
        raise ValueError("it gives no http or https address")
    if len(by_page | wanted) > MAX_SOURCES:
        raise ValueError(f"a lane keeps at most {MAX_SOURCES} sources")
    texts, missed = {}, []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        fetches = {key: pool.submit(_fetch, address, sites) for key, address in wanted.items()}
    for key, address in wanted.items():
        try:
            found_at, (title, text) = fetches[key].result()
        except ValueError as error:
            missed.append(storable(f"{address}: {clip(str(error), _REASON_BYTES)}"))
            continue
        number = by_page[key].number if key in by_page else len(by_page) + 1
        by_page[key] = Source(number, address, storable(found_at), title, _digest(text), now)
        texts[by_page[key]] = text
    return Gathered(list(by_page.values()), texts, missed)


def _fetch(address: str, sites: Sequence[str]) -> tuple[str, tuple[str, str]]:
    # Imported here, since HTTP and TLS are slow to load.
    from loopx_kernel.capabilities.lanes.research import pages, web

    download = web.download(address, sites)
    return download.address, pages.read(download)


def keep(db: Database, texts: Mapping[Source, str]) -> None:
    for source, text in texts.items():
        db.execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", source.sha256, text)


def texts_of(db: Database, sources: Iterable[Source]) -> dict[Source, str]:
    """Load saved texts. Raises ValueError if one is missing or no longer matches its hash."""
    texts = {}
    for source in sources:
        with db.reading():
            text = db.value("SELECT output FROM sources WHERE sha256 = ?", source.sha256)
        if not isinstance(text, str) or _digest(text) != source.sha256:
            raise ValueError(
                f"the saved text of source {source.number} has been changed or removed; the owner "
                "can reopen the step that gathered it"
            )
        texts[source] = text
    return texts


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
