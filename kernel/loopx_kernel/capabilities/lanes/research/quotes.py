"""Says whether a quotation is really in a text.

Both are reduced to a sequence of words, numbers and symbols. Case, spacing, punctuation and markup
are often lost in copying, so they are ignored. Anything that could change the meaning is compared.
"""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

MAX_OMISSIONS = 3
MAX_OMITTED_WORDS = 40
_FEWEST_IN_A_PART = 2

_SAME = str.maketrans("‘’ʼ´‐‑−–", "''''----")
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|code|span|mark|sub|abbr|cite)\b[^<>\n]{0,500}>")
_MARKUP = re.compile(
    r"(?<=\])\((?:[^()\s]|\([^()\s]*\))*\)"  # A link's target.
    r"|\^?\[(?:\^\w+|\d{1,3}(?:\s*[,-]\s*\d{1,3})*|citation needed|note \d+)\]|\^\[[a-z]\]"
    r"|(?<=[.,;)])\^\d{1,3}\b|^[ \t>]+|</?(?:br|p|sup) ?/?>|[`|~]",
    re.MULTILINE,
)
_RAISED = re.compile("[⁺⁻]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_HYPHEN = re.compile(r"(?<=[^\W\d_])-(?:[ \t]*\n\s*)?(?=[^\W\d_])")
_TOKEN = re.compile(
    r"(?:(?<![\w%-])-)?(?:(?<![\w.])\.)?\d+(?:[.,:/]\d+)*|[^\s\d.,:/'-]+(?:'[^\s\d.,:/'-]+)*"
)
# Scripts that put no space between words: Thai, Lao, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
_OMISSION = re.compile(r"[\[(]\s*(?:…|\.(?: ?\.){2,3})\s*[\])]|…|\.(?:\s?\.){2,3}")
_ADJUSTED = re.compile(r"(?<!\w)\[(\w)\](?=\w)|(?<=\w)\[(s|es|d|ed|ing)\]")
_ASIDE = re.compile(r"\[(?:sic|emphasis (?:added|mine|ours))\]", re.IGNORECASE)
_INSERTION = re.compile(r"\[([^\[\]]*)\](?!\()")
_PRONOUN = "(?:it|its|he|him|his|she|her|they|them|their|this|that|these|those|we|us|our|i)"
_NEGATION = re.compile(
    r" (?:no|not|never|none|nor|neither|nobody|nothing|cannot|without|hardly|scarcely|rarely|"
    r"seldom|unlikely|false|falsely|untrue|unless|except|(?:fail|den[yi])\w*|\w+n't) "
)
_IN_A_NAME = 4


class _Classes(dict[int, str]):
    """For `translate`: it spaces out symbols and drops punctuation, in any script."""

    def __missing__(self, code: int) -> str:
        letter = chr(code)
        kind = unicodedata.category(letter)
        if kind == "Cf":  # Soft hyphens and the like.
            self[code] = ""
        elif kind[0] == "S" or letter in "%‰" or _UNSPACED.match(letter):
            self[code] = f" {letter} "
        else:
            self[code] = letter if kind[0] in "LNM" or letter in ".,:/'-\n" else " "
        return self[code]


_CLASSES = _Classes()


@lru_cache(maxsize=64)  # A quotation is looked for in one source after another.
def words_of(text: str) -> list[str]:
    text = _INLINE_TAG.sub("", html.unescape(text)).replace("<sup>", "^").translate(_SAME)
    text = _RAISED.sub(r"^\g<0>", text).replace("\u00ad\n", "")
    text = unicodedata.normalize("NFKC", _MARKUP.sub(" ", text)).translate(_SAME).casefold()
    # Remove hyphens before dashes become spaces: a word may be split over lines, or spelt without.
    return _TOKEN.findall(_HYPHEN.sub("", text).translate(_CLASSES))


class Text:
    def __init__(self, text: str) -> None:
        self._row = _row(words_of.__wrapped__(text))

    def lack(self, quotation: str) -> str | None:
        """What is wrong with the quotation, or None if the text has it."""
        if _row(words_of(quotation)) in self._row:
            return None
        quotation = _ASIDE.sub(" ", quotation)
        # "[T]he" and "reduce[s]" fit a quotation to its sentence.
        forms = (_ADJUSTED.sub(r"\1\2", quotation), _ADJUSTED.sub(r"\1", quotation))
        lacks = [self._lack(form) for form in dict.fromkeys(forms)]
        return lacks[0] if all(lacks) else None

    def _lack(self, quotation: str) -> str | None:
        parts = [part for part in _OMISSION.split(quotation) if words_of(part)]
        if len(parts) > MAX_OMISSIONS + 1:
            return f"it has more than {MAX_OMISSIONS} ellipses"
        ends: list[int] | None = None
        for part in parts:
            if len(parts) > 1 and len(words_of(part)) < _FEWEST_IN_A_PART:
                return "an ellipsis leaves a single word on its own"
            if not (found := list(self._places(part))):
                return self._parting(words_of(part))
            if ends is not None:
                gaps = [(self._gap(ends, start), end) for start, end in found]
                if not (near := [(gap, end) for gap, end in gaps if gap]):
                    return f"its parts are not in that order within {MAX_OMITTED_WORDS} words"
                found = [(0, end) for gap, end in near if not _NEGATION.search(gap)]
                if not found:
                    return "an ellipsis leaves out a negation"
            ends = sorted(end for _, end in found)
        return None

    def _places(self, part: str) -> Iterator[tuple[int, int]]:
        """Each place where this part occurs.

        A name in brackets may replace a pronoun, or follow one.
        """
        first, *rest = _INSERTION.split(part)
        words = words_of(first)
        pattern = re.escape(_row(words))
        for inserted, following in zip(rest[::2], rest[1::2], strict=True):
            name = words_of(f"[{inserted}]")
            if len(name) > _IN_A_NAME or _NEGATION.search(_row(name)):
                return
            if name and not (words and re.fullmatch(_PRONOUN, words[-1])):
                pattern += f"{_PRONOUN} "
            words = words_of(following)
            pattern += re.escape(_row(words)[1:])
        for match in re.finditer(pattern, self._row):
            yield match.start(), match.end() - 1

    def _gap(self, ends: list[int], start: int) -> str | None:
        """The words omitted between `start` and the nearest earlier end.

        None if there are too many.
        """
        before = bisect_right(ends, start)
        if before and start - ends[before - 1] <= 30 * MAX_OMITTED_WORDS:
            gap = self._row[ends[before - 1] : start + 1]
            return gap if gap.count(" ") - 1 <= MAX_OMITTED_WORDS else None
        return None

    def _parting(self, words: list[str]) -> str:
        shared = bisect_right(
            range(1, len(words) + 1), False, key=lambda n: _row(words[:n]) not in self._row
        )
        if shared < _FEWEST_IN_A_PART or shared == len(words):
            return "its words are not there"
        return f"the source goes on differently after '{' '.join(words[:shared][-5:])}'"


def _row(words: list[str]) -> str:
    return " ".join(["", *words, ""]) if words else " "
