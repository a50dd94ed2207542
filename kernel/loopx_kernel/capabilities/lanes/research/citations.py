"""Checks a draft against its sources.

Each citation must have a quotation beside it that is in the source which it names, and each
quotation must be in a source that is cited beside it.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from loopx_kernel.capabilities.lanes.files import MB, read_text
from loopx_kernel.capabilities.lanes.records import Source
from loopx_kernel.capabilities.lanes.research import drafts
from loopx_kernel.capabilities.lanes.research.addresses import addresses_in, same_page
from loopx_kernel.capabilities.lanes.research.drafts import Citation, Paragraph, Quotation
from loopx_kernel.capabilities.lanes.research.quotes import Text, words_of
from loopx_kernel.capabilities.lanes.values import mistakes_in, quoted, storable
from loopx_kernel.core.model.text import plural

FEWEST_WORDS = 3
"""The shortest quotation that can support a citation."""
MAX_CITATIONS = 2_000
_FEWEST_UNCITED_WORDS = 5
"""A shorter quotation with no citation near it is taken for a term, and not checked."""
_PROBLEMS_TOLD = 30
_BETWEEN = re.compile(r"[\W_]*(?:\[[^\[\]]*\]\()?")

Texts = Mapping[Source, str]


class Findings(NamedTuple):
    citations: int
    cited: list[int]
    """The numbers of the sources."""
    problems: list[str]

    @property
    def told(self) -> str:
        if not self.problems:
            cited = f"{plural(self.citations, 'citation')} of {plural(len(self.cited), 'source')}"
            return f"{cited}, each with words that are in its source"
        shown = [f"- {problem}" for problem in self.problems[:_PROBLEMS_TOLD]]
        if more := self.problems[_PROBLEMS_TOLD:]:
            shown.append(f"- and {len(more):,} more")
        return "\n".join(
            [f"the draft's citations have {plural(len(self.problems), 'fault')}:", *shown]
        )


class _Mention(NamedTuple):
    """A run of citations, such as [1][2]."""

    start: int
    end: int
    citations: list[Citation]


def check_file(workdir: str, path: str, texts: Texts) -> Findings:
    with mistakes_in(path):
        return check(read_text(workdir, path, MB), texts)


def check(draft: str, texts: Texts) -> Findings:
    paragraphs = list(drafts.paragraphs(draft))
    if sum(len(p.citations) + len(p.quotations) for p in paragraphs) > MAX_CITATIONS:
        raise ValueError(f"it is over the limit of {MAX_CITATIONS:,} citations and quotations")
    checker = _Checker(texts, {p.label: p for p in paragraphs if p.label})
    problems = [
        storable(f"line {paragraph.line}: {problem}")
        for paragraph in paragraphs
        for problem in dict.fromkeys(checker.problems(paragraph))
    ]
    if not (checker.count or problems):
        problems.append('it cites nothing: follow a quotation with its source, as in "..." [1]')
    return Findings(checker.count, sorted(checker.cited), problems)


class _Checker:
    def __init__(self, texts: Texts, entries: Mapping[str, Paragraph]) -> None:
        self._entries, self._sources = entries, list(texts)
        self._text = cache(lambda source: Text(texts[source]))
        self._named = {str(source.number): source for source in texts}
        for source in texts:
            self._named |= dict.fromkeys(map(same_page, (source.address, source.found_at)), source)
        self.count, self.cited = 0, set[int]()

    def problems(self, paragraph: Paragraph) -> Iterator[str]:
        quotations = paragraph.quotations
        if paragraph.label is not None:
            yield from self._in_entry(paragraph, quotations)
            return
        mentions, supported = _mentions(paragraph, quotations), set()
        for quotation in quotations:
            beside = _beside(paragraph.text, quotation, mentions)
            sources = [s for mention in beside for s in self._sources_of(mention.citations)]
            if beside and not sources:
                continue  # The fault is in the citation, and is reported below.
            if problem := self._lack(quotation, sources):
                yield problem
            if problem or _own_words(quotation) >= FEWEST_WORDS:
                found = (s for s in sources if problem or not self._text(s).lack(quotation.text))
                supported |= {(mention.start, s) for s in found for mention in beside}
        for mention in mentions:
            for citation in mention.citations:
                if not citation.names:
                    yield f"{citation.written} names no saved source; cite it by number, as in [1]"
                for name in citation.names:
                    source = self._source(name)
                    if source is None:
                        yield _unsaved(name)
                    elif (mention.start, source) in supported or self._note_quotes(name, source):
                        self.count += 1
                        self.cited.add(source.number)
                    else:
                        yield (
                            f"{citation.written} has no quotation of {FEWEST_WORDS} words or more "
                            f"from source {source.number} beside it"
                        )

    def _in_entry(self, entry: Paragraph, quotations: Sequence[Quotation]) -> Iterator[str]:
        yield from (_unsaved(url) for url in addresses_in(entry.text) if not self._source(url))
        sources = self._sources_of(entry.citations)
        if not sources and (source := self._source(entry.label or "")):
            sources = [source]
        yield from filter(None, (self._lack(quotation, sources) for quotation in quotations))

    def _note_quotes(self, name: str, source: Source) -> bool:
        """Whether the cited footnote holds a quotation. That quotation is checked separately."""
        note = self._entries.get(name) if name.startswith("^") else None
        title = words_of(source.title)
        return any(
            _own_words(quotation) >= FEWEST_WORDS
            and words_of(quotation.text) != title[: len(words_of(quotation.text))]
            for quotation in (note.quotations if note else ())
        )

    def _source(self, name: str) -> Source | None:
        """The saved source that a citation names. The draft's own source list may renumber them."""
        entry = self._entries.get(name)
        if entry and (given := [name for c in entry.citations for name in c.names]):
            name = next((each for each in given if "://" in each), given[0])
        return self._named.get(same_page(name) if "://" in name else name.lstrip("^"))

    def _sources_of(self, citations: Sequence[Citation]) -> list[Source]:
        names = [name for citation in citations for name in citation.names]
        return list(dict.fromkeys(filter(None, map(self._source, names))))

    def _lack(self, quotation: Quotation, cited: Sequence[Source]) -> str | None:
        if not cited and len(words_of(quotation.text)) < _FEWEST_UNCITED_WORDS:
            return None
        lacks = [self._text(source).lack(quotation.text) for source in cited]
        if not all(lacks):
            return None
        holder = next((s for s in self._sources if not self._text(s).lack(quotation.text)), None)
        shown = quoted(" ".join(quotation.text.split()))
        if not cited:
            return None if holder else f"{shown} is quoted, and is in no saved source"
        why = f"it is in source {holder.number}" if holder else lacks[0]
        return f"{shown} is not in source {' or '.join(str(s.number) for s in cited)}: {why}"


def _own_words(quotation: Quotation) -> int:
    """Count a quotation's words, except those in brackets, which the writer added."""
    return len(words_of(re.sub(r"(?<!\w)\[[^\[\]]*\](?![\w(])", " ", quotation.text)))


def _unsaved(name: str) -> str:
    if "://" in name:
        return f"{quoted(name)} is not a saved source; if it is no citation, put it in backticks"
    return f"[{name}] is not a saved source"


def _mentions(paragraph: Paragraph, quotations: Sequence[Quotation]) -> list[_Mention]:
    """Group adjacent citations.

    One inside a quotation is part of the quoted text, and is skipped.
    """
    found: list[_Mention] = []
    for citation in paragraph.citations:
        if any(q.start < citation.start < q.end for q in quotations):
            continue
        if found and _BETWEEN.fullmatch(paragraph.text, found[-1].end, citation.start):
            last = found.pop()
            found.append(_Mention(last.start, citation.end, [*last.citations, citation]))
        else:
            found.append(_Mention(citation.start, citation.end, [citation]))
    return found


def _beside(text: str, quotation: Quotation, mentions: Sequence[_Mention]) -> list[_Mention]:
    """The citation straight after a quotation, or else the nearest on either side."""
    after = [mention for mention in mentions if mention.start >= quotation.end][:1]
    if after and _BETWEEN.fullmatch(text, quotation.end, after[0].start):
        return after
    return [mention for mention in mentions if mention.end <= quotation.start][-1:] + after
