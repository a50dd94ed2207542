"""Cursor's plans, whose front matter lists the todos and whose body describes them."""

from collections.abc import Iterator, Sequence

from loopx_kernel.capabilities.transfer.records import Blocker, Document, ImportedTodo
from loopx_tui.exchange.plans import former
from loopx_tui.exchange.plans.outline import Node, Outline, without_bare_headings
from loopx_tui.exchange.plans.tasks import Tasks, title_of
from loopx_tui.exchange.reading import Fields
from loopx_tui.exchange.vocabulary import plain, status_or_blocked

_STEM_LETTERS = 5
_FILLER = {"the", "and", "for", "with", "add", "creat", "updat", "imple", "to", "in", "of", "a"}
_ENOUGH = 0.6
_MOST_MATCHED = 200


def read_cursor(front: Fields, outline: Outline) -> Document:
    todos = [todo for todo in front.children("todos", bare="content") if todo.text("content")]
    steps = Tasks(outline)
    sections = [task for task in steps.walk() if not task.parts]
    texts = [f"{todo.text('id')} {todo.text('content')}" for todo in todos]
    matched = _owners_of(sections[:_MOST_MATCHED], texts[:_MOST_MATCHED], outline)
    refs = [todo.text("id") or str(place) for place, todo in enumerate(todos, 1)]
    name, doubts = front.text("name") or (outline.title.text if outline.title else ""), list[str]()

    def items() -> Iterator[ImportedTodo]:
        names, before = former.Names(outline.path), list[Blocker]()
        has_graph = any(todo.raw("dependencies") for todo in todos)
        for place, todo in enumerate(todos):
            status, reason = status_or_blocked(refs[place], todo.text("status"), doubts)
            own = [f"{s.text}\n\n{outline.text_of(s)}" for s in matched if matched[s] == place]
            key, likeness = names(f"cursor {name}", todo.text("content"))
            named = [Blocker(each.text("name")) for each in todo.children("dependencies")]
            is_finished = status in ("done", "dropped")
            yield ImportedTodo(
                line=0,
                ref=refs[place],
                key=key,
                likeness=likeness,
                title=todo.text("content"),
                description="\n\n".join(own),
                status=status,
                reason=reason,
                after=tuple(named if has_graph else [] if is_finished else before),
            )
            before = before if is_finished else [Blocker(refs[place])]

    def heirs_of(node: Node) -> tuple[Sequence[str], bool]:
        inside = [p for section, p in matched.items() if section.start <= node.start < section.end]
        held = [p for section, p in matched.items() if node.start < section.start < node.end]
        return [refs[place] for place in inside or held], False

    rest, at = [], 0
    for section in matched:
        rest.append(outline.between(at, section.start))
        at = section.end
    body = without_bare_headings("".join([*rest, outline.between(at, outline.root.end)]))
    introduction = f"{front.text('overview')}\n\n{body}".strip()
    for task in steps.walk():
        task.is_task = False
    return Document(items(), name, introduction, doubts, former.remnants(outline, heirs_of))


def _stems(text: str) -> set[str]:
    return {word.removesuffix("s")[:_STEM_LETTERS] for word in plain(text).split()} - _FILLER


def _owners_of(sections: list[Node], todos: list[str], outline: Outline) -> dict[Node, int]:
    """For each section, the index of the todo that shares most of its words, if it
    shares enough.
    """
    owners: dict[Node, int] = {}
    wordings = [stems or {""} for stems in map(_stems, todos)]
    for index, section in enumerate(sections):
        heading, body = _stems(title_of(section, is_plan=True)), _stems(outline.text_of(section))
        scores = [
            2 * len(ours & heading) / max(len(heading), 1) + len(ours & body) / len(ours)
            for ours in wordings
        ]
        best = max(range(len(todos)), key=lambda p: (scores[p], -abs(p - index)), default=None)
        if best is not None and scores[best] >= _ENOUGH:
            owners[section] = best
    # If the counts are equal and no match is out of order, pair them one to one.
    if len(sections) == len(todos) and all(owners.get(s, n) == n for n, s in enumerate(sections)):
        return {section: place for place, section in enumerate(sections)}
    return owners
