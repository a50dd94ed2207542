"""Reads how a critic ends its reply: a `VERDICT`, or the same as structured output.

A FAIL is read generously, and keeps all that was said. A PASS must be the critic's own,
unconditional and not taken back, or it reads as None: the cost of that is one retry, while the
cost of a wrong guess is bad work marked done.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopx_tui.json_records import parse
from loopx_tui.runner.replies import as_text, plain


def _any_of(words: str) -> re.Pattern[str]:
    """A pattern for any of these space-separated words. `_` stands for a space within a phrase."""
    return re.compile(rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})\b", re.IGNORECASE)


_FENCE = re.compile(r"\s*(```|~~~)[^`]*$")
# Marks of quotation, diffs, comments, empty boxes and struck-out lines do not count as decoration,
# since they show that the words are not the critic's own.
_DECORATION = r"(?:(?!<!|\[ \])[^\w>\"'“‘~+]|_)*+"
_LABEL = re.compile(
    rf"(?:^{_DECORATION}(?:\d+[.)]{_DECORATION})?|(?<=[.!] ){_DECORATION})"
    r"(?:(?:so|therefore|hence|my|the|final|overall|review),?\s+)*+"
    r"verdict[\s*_`]*+(?:[:：=|>→–—-]|is\b:?|$)",
    re.IGNORECASE,
)
_BARE = re.compile(
    rf"(?:{_DECORATION}(?:Correction|Result|Decision)\W*+)?{_DECORATION}(?=[A-Z]{{4}})"
)
_WORD = re.compile(
    rf"{_DECORATION}(?:(?P<pass>pass(?:e[sd])?|approved?|accept(?:ed)?)|(?P<ship>ship)"
    r"|(?P<fail>fail(?:ed|s)?|reject(?:ed)?|changes (?:requested|required)|needs (?:work|changes)"
    r"|does not pass)|(?P<improve>improve))(?![^\W_])(?P<rest>.*)",
    re.IGNORECASE,
)
_ALTERNATIVE = re.compile(r"[\s*_`]*+(?:or\b|[/|])\W*+(?:verdict|pass|fail|improve|ship)", re.I)
_SEPARATOR = re.compile(r"^[*_`]*\s*(?:--\s|[-–—:.,])?\**\s*")
_PLACEHOLDER = re.compile(r"<[^<>]*>")
_OBJECT = re.compile(r"(?:\A|\n)(?:```\w*\n)?(?=\{)")
_LIST_ITEM = re.compile(r"\s*(?:[-*+•]|\d+[.)])\s")
_OUTER_ITEM = re.compile(r"^ ?(?:[-*+•]|\d+[.)]) +(.+)", re.MULTILINE)
_NOTHING = re.compile(r"\W*(?:none|n/a|nothing)?\W*", re.IGNORECASE)

_OTHERS_WORDS = _any_of(
    "said says? wrote writes? print\\w* report\\w* claim\\w* reads? quot\\w+ output "
    "earlier previous\\w* prior last example format template ends? ended contains? asks? asked"
)
_ANNOUNCEMENT = _any_of("verdict conclusion decision summary therefore so overall")
_DANGLING = re.compile(
    r"\b(?:an?|the|to|towards?|with|of|be|is|was|not|says?|said|wr[io]tes?|reads?|print(?:s|ed)?)$"
)
_REQUEST = re.compile(
    r"(?:^|[-–—(,;:.)*] ?|\b(?:and|just) )(?:add|fix|mend|restore|update|change|rename|make|ensure"
    r"|revert|write|implement|address|please)\b",
    re.IGNORECASE | re.MULTILINE,
)
_CONDITION = _any_of(
    "if once unless until provid(?:ed|ing) assum\\w+ pending subject_to conditional\\w* condition "
    "contingent as_long_as would otherwise"
)
_GUESS = _any_of(
    "probabl[ey] likely tentative\\w* provisional\\w* presumably maybe perhaps guess suppose "
    "hope\\w* lean\\w* unsure unverified assuming provided_that reluctant\\w*"
)
_RETRACTION = _any_of(
    "actually wait however but though although yet except scratch retract\\w* withdraw\\w* "
    "correction disregard ignore reconsider\\w* second_thoughts? reflection back mistake\\w* oops "
    "hmm+ sorry kidding joke changing must required? needs? blocker "
    "(?<!non-)blocking before_\\w*(?:merg|ship|land)\\w*"
)
_DOUBT = _any_of(
    "not never cannot \\w+n[’']t no none zero 0 fail\\w* broke\\w* breaks? crash\\w* missing "
    "delet\\w+ remov\\w+ skip\\w* disabl\\w+ wrong\\w* incorrect\\w* incomplete regress\\w+ red "
    "bugs? errors? most\\w* part\\w* some almost nearly barely only reservations? caveats? should "
    "could might may seems? appears? think believe apart aside other_than besides untested unmet "
    "absent bad\\w* poor\\w* enough to_be lacks? remain\\w* concerns? when after while minus "
    "modulo for_now so_far supposedly according worker claim\\w* says? said issues? problems? "
    "despite without "
)
_NO_FAULT = _any_of(
    "(?:no|zero|0|without(?:_any)?)(?:_\\w+)?_(?:issues?|problems?|regressions?|failures?|failed|"
    "errors?|concerns?|blockers?|bugs?|gaps?|changes|fixes)(?:_(?:remain|needed|required))? "
    "nothing(?:_\\w+)?_(?:fails|broke|broken|regressed|missing|left) "
    "no_tests?_(?:was|were)_(?:removed|deleted|skipped) none_(?:failed|skipped) "
    "(?:problems?|issues?|bugs?)_(?:are|is|were|was|ha(?:ve|s)_been)(?:_all|_now)?_(?:fixed|resolved)"
)
_PRAISE = _any_of(
    "pass\\w* holds? met meets? satisf\\w+ good great fine correct\\w* green complete\\w* done "
    "covers? covered added fixed mended made addressed resolved verified confirmed works? ready "
    "implemented match\\w* clean lgtm ok faultless"
)
_FAULT = _any_of("fail\\w* broke\\w* crash\\w* missing delet\\w+ regress\\w+ wrong incomplete")
_ASIDE = re.compile(r"\W*(?:non-?blocking|optional|nit(?:pick)?s?|minor|suggestions?)\b", re.I)
_SIGN_OFF = re.compile(
    r"\W*(?:let me know if (?:you|there)[\w ’']*|thanks|thank you|nice work|well done)\W*", re.I
)


class Grade(NamedTuple):
    word: str
    """pass, fail, improve or ship."""
    notes: str
    """All that the critic said."""
    fixes: str = ""
    """The part that follows the verdict."""

    @property
    def items(self) -> tuple[str, ...]:
        """The separate fixes: the list under the verdict, or else the lines that follow it."""
        lines = _OUTER_ITEM.findall(self.fixes) or self.fixes.partition("\n\n")[0].split("\n")
        return tuple(dict.fromkeys(filter(None, map(str.strip, lines))))


class _Said(NamedTuple):
    """One place where the reply gives a verdict."""

    word: str | None
    before: str
    rest: str
    """What follows the word on its line."""
    after: str
    is_weak: bool
    """It is fenced or has no label, so it may be what some program printed."""

    @property
    def approves(self) -> bool:
        return self.word in ("pass", "ship")


def read_grade(message: str) -> Grade | None:
    """The critic's own last verdict."""
    text = plain(message).strip()
    in_lines = () if parse(text) else filter(_is_own, _in_lines(text))
    found = [*in_lines, *_in_object(text)]
    # Prefer labelled verdicts, but let a later unlabelled FAIL take back a PASS.
    strong = [said for said in found if not said.is_weak]
    if strong and not (strong[-1].approves and found[-1].word == "fail"):
        found = strong
    if not found or (last := found[-1]).word is None or _ALTERNATIVE.match(last.rest):
        return None
    fixes = _SEPARATOR.sub("", last.rest).rstrip(" \t*|")
    if last.approves:
        readable = [said for said in found if said.word]
        if not all(said.approves and _stands(said) for said in readable):
            return None
        words = fixes if re.search(r"[^\W_]", fixes) else ""
        return Grade(last.word, "\n".join(filter(None, [last.before, words, last.after])))
    if _PLACEHOLDER.fullmatch(fixes):
        return None
    # Put the fixes first, for one-line displays. Keep the reasons, which fixes often refer to.
    asked = f"{fixes}\n{last.after}".strip()
    reasons = f"— Reasons given above:\n{last.before}" if asked and last.before else last.before
    return Grade(last.word, f"{asked}\n\n{reasons}".strip(), asked)


def _in_lines(text: str) -> Iterator[_Said]:
    lines = text.replace("</verdict>", "").split("\n")
    places, fence = [], None
    for at, line in enumerate(lines):
        if _FENCE.match(line):
            fence = at if fence is None else None
        elif line.lstrip().startswith(">"):
            continue
        elif label := _LABEL.search(line[:2_000]) or (fence is None and _BARE.match(line)):
            places.append((at, label, fence))
    for at, label, fence in places[-50:]:
        is_bare, said, end = label.re is _BARE, lines[at][label.end() :], at + 1
        while not (is_bare or re.search(r"[^\W_]", said)) and end < len(lines):
            said, end = lines[end], end + 1  # The label was a heading.
        word = _WORD.match(said)
        if is_bare and not (word and word["rest"][:1] in ("", *" *.:`_") and said[:4].isupper()):
            continue
        before = [*lines[:at], lines[at][: label.start()]]
        if fence is not None:
            # A fenced verdict counts only if the fence holds nothing else.
            if fence != at - 1 or not any(map(_FENCE.match, lines[end : end + 1])):
                continue
            before, end = lines[:fence], end + 1
        name = word and next(n for n in ("pass", "ship", "fail", "improve") if word[n])
        after = "\n".join(lines[end:]).strip()
        if is_bare and name != "fail" and (after or re.search(r"\w", word["rest"] if word else "")):
            continue
        rest = word["rest"] if word else ""
        yield _Said(name, "\n".join(before).strip(), rest, after, is_bare or fence is not None)


def _in_object(text: str) -> Iterator[_Said]:
    """The verdict in a JSON object that ends the reply."""
    for start in [*_OBJECT.finditer(text)][-5:]:
        fields = {k.lower(): v for k, v in parse(text[start.end() :].rstrip("`")).items()}
        if word := _WORD.match(as_text(fields.pop("verdict", ""))):
            name = next(n for n in ("pass", "ship", "fail", "improve") if word[n])
            given = fields.pop("fixes", "")
            items = map(as_text, given if isinstance(given, list) else [given])
            fixes = "\n".join(
                f"- {' '.join(item.split())}" for item in items if not _NOTHING.fullmatch(item)
            )
            lead = text[: start.start()].strip()
            said = _Said(name, lead, word["rest"], fixes, is_weak=bool(lead))
            if _is_own(said):
                reasons = "\n".join([lead, *map(as_text, fields.values())]).strip()
                # A pass that still asks for fixes is a hedged one.
                word_given = None if said.approves and fixes else name
                yield said._replace(word=word_given, before=reasons, is_weak=False)


def _last_sentence(text: str) -> str:
    return re.split(r"\n|(?<=[.!?])\s", text[-2_000:])[-1].strip(" *_")


def _is_own(said: _Said) -> bool:
    """False if the sentence before the verdict presents it as someone else's words."""
    lead = _last_sentence(said.before)
    if lead.endswith(":"):
        is_announced = _ANNOUNCEMENT.search(lead) or not said.approves
        return bool(is_announced) and not _OTHERS_WORDS.search(lead)
    if said.is_weak and said.approves:
        return not lead or lead.endswith((".", "!")) or bool(_LABEL.match(lead))
    return not (said.approves and _DANGLING.search(lead))


def _stands(said: _Said) -> bool:
    """Whether an approval has no condition before it, and only agreement after it."""
    lead = _last_sentence(said.before)
    is_led_into = lead.endswith((":", ",", "…", "..."))
    if is_led_into and (_CONDITION.search(lead) or _DOUBT.search(lead)):
        return False
    if _GUESS.search(lead) or _CONDITION.match(lead):
        return False
    if re.search(r"[?❌⚠]|~~", said.rest + said.after):
        return False
    return all(map(_agrees, f"{said.rest}\n\n{said.after}".split("\n\n")))


def _agrees(paragraph: str) -> bool:
    if _SIGN_OFF.fullmatch(paragraph):
        return True
    words = _NO_FAULT.sub("faultless", paragraph)
    if _RETRACTION.search(words) or _CONDITION.search(words) or _GUESS.search(words):
        return False
    if _ASIDE.match(words):
        return not _FAULT.search(words)
    sentences = (
        sentence
        for line in words.split("\n")
        if not (
            (_LIST_ITEM.match(line) and line != words)
            or line.rstrip("* ").endswith(":")
            or line.startswith("#")
        )
        for sentence in re.split(r"(?<=[.!])\s", line)
    )
    return not (_DOUBT.search(words) or _REQUEST.search(words)) and all(
        _PRAISE.search(sentence) or not re.search(r"[^\W_]", sentence) for sentence in sentences
    )
