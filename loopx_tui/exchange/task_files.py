"""Plans that are one JSON object: Ralph's prd.json and Task Master's tasks.json."""

from collections.abc import Iterator
from typing import Any

from loopx_kernel.capabilities.transfer.records import Blocker, Document, ImportedTodo
from loopx_tui.exchange.plans.former import Names
from loopx_tui.exchange.reading import Fields
from loopx_tui.exchange.vocabulary import priority_named, status_or_blocked

_STORIES = ("userStories", "user_stories", "stories")
_CRITERIA = ("acceptanceCriteria", "acceptance_criteria", "acceptance")
_STORY_NEEDS = ("dependsOn", "depends_on", "dependencies", "blockedBy")
_STORY_PARTS = {"description": "", "steps": "Steps", "notes": "Notes"}
_STORY_PARTS |= dict.fromkeys(_CRITERIA, "Acceptance criteria")
_TASK_PARTS = {"description": "", "details": "Details", "testStrategy": "Test strategy"}
_TASK_PARTS |= dict.fromkeys(_CRITERIA, "Acceptance criteria")


def read_task_file(file: Fields, values: dict[str, Any]) -> Document | None:
    """None if it is of neither kind."""
    for name in (*_STORIES, "tasks", "features"):
        listed = file.raw(name)
        if isinstance(listed, list) and (
            name in _STORIES or any(isinstance(each, dict) and "passes" in each for each in listed)
        ):
            return read_stories(file, file.children(name))
    tags = values["tags"] if isinstance(values.get("tags"), dict) else {}
    tags = {"master": values} if isinstance(file.raw("tasks"), list) else values | tags
    tags = {
        tag: v
        for tag, v in tags.items()
        if isinstance(v, dict) and isinstance(v.get("tasks"), list)
    }
    tasks = {tag: Fields(file.path, None, v).children("tasks") for tag, v in tags.items()}
    if not tasks or not all(
        "id" in t and "title" in t for some in tasks.values() for t in some[:1]
    ):
        return None
    return _TaskMaster(file.path, {tag: some for tag, some in tasks.items() if some}).read()


def _described(item: Fields, parts: dict[str, str]) -> str:
    pieces = []
    for name, heading in parts.items():
        if isinstance(item.raw(name), list):
            text = "\n".join(f"- {_words(entry)}" for entry in item.raw(name))
        else:
            text = item.text(name)
        if text:
            pieces.append(f"## {heading}\n\n{text}" if heading else text)
    return "\n\n".join(pieces)


def _words(entry: object) -> str:
    return "; ".join(map(str, entry.values())) if isinstance(entry, dict) else str(entry)


def _first_text(file: Fields, *names: str) -> str:
    return next((file.text(name) for name in names if isinstance(file.raw(name), str)), "")


def read_stories(file: Fields, stories: list[Fields]) -> Document:
    """Ralph does one story at a time, by priority, so each comes after the one before."""
    title, doubts = _first_text(file, "project", "projectName", "name", "title"), list[str]()
    names, place = Names(file.path), f"prd {title} {_first_text(file, 'branchName')}"

    def items() -> Iterator[ImportedTodo]:
        has_graph = any(story.raw(name) for story in stories for name in _STORY_NEEDS)
        before: tuple[Blocker, ...] = ()
        for number, story in enumerate(sorted(stories, key=_turn_of), 1):
            ref = story.text("id") or str(number)
            name = _first_text(story, "title", "name") or story.required("description")
            status, reason = status_or_blocked(ref, story.text("status"), doubts)
            status = "done" if story.flag("passes") else status
            needs = (
                other.text("id") for key in _STORY_NEEDS for other in story.children(key, "id")
            )
            key, likeness = names(place, name)
            is_finished = status in ("done", "dropped")
            yield ImportedTodo(
                line=0,
                ref=ref,
                key=key,
                likeness=likeness,
                title=name,
                description=_described(story, _STORY_PARTS),
                status=status,
                reason=reason,
                priority=_named_priority(story),
                after=tuple(map(Blocker, needs)) if has_graph else () if is_finished else before,
            )
            before = before if is_finished else (Blocker(ref),)

    return Document(items(), title, _introduction(file), doubts)


def _introduction(file: Fields) -> str:
    context = file.raw("projectContext") or ""
    if isinstance(context, dict):
        context = "\n".join(f"- {name}: {_words(value)}" for name, value in context.items())
    return f"{_first_text(file, 'description', 'overview')}\n\n{context}".strip()


def _turn_of(story: Fields) -> float:
    """A story's position in the order: its priority if that is a number, and otherwise last."""
    try:
        return float(story.text("priority"))
    except ValueError:
        return float("inf")


def _named_priority(story: Fields) -> int | None:
    return priority_named(story.text("priority")) if _turn_of(story) == float("inf") else None


class _TaskMaster:
    def __init__(self, path: str, tags: dict[str, list[Fields]]) -> None:
        self.tags, self.names, self.doubts = tags, Names(path), list[str]()

    def read(self) -> Document:
        if len(self.tags) > 1:
            self.doubts.append(f"All {len(self.tags)} tags are taken, each as a parent.")
        return Document(self._items(), doubts=self.doubts)

    def _items(self) -> Iterator[ImportedTodo]:
        for tag, tasks in self.tags.items():
            group = tag if len(self.tags) > 1 else None
            if group:
                yield ImportedTodo(0, tag, f"taskmaster tag {tag}", tag)
            for task in tasks:
                parent = self._item(tag, task, task.required("id"), None)._replace(parent=group)
                yield parent
                yield from self._subtasks(tag, task, parent)

    def _subtasks(self, tag: str, task: Fields, parent: ImportedTodo) -> Iterator[ImportedTodo]:
        own, subtasks = task.required("id"), task.children("subtasks", "title")
        ids = [s.text("id").rpartition(".")[2] or str(place) for place, s in enumerate(subtasks, 1)]
        for name, subtask in zip(ids, subtasks, strict=True):
            item = self._item(tag, subtask, f"{own}.{name}", parent)
            # A bare number names a sibling, if there is one.
            named = (other.text("id") for other in subtask.children("dependencies", "id"))
            needs = (f"{own}.{other}" if other in ids else other for other in named)
            after = tuple(Blocker(f"{tag}/{n}") for n in needs if n not in (own, f"{own}.{name}"))
            if parent.status == "done" and item.status != "dropped":
                if item.status != "done":
                    self.doubts.append(f"Subtask {own}.{name} is taken as done, as its task is.")
                item = item._replace(status="done")
            yield item._replace(after=after)

    def _item(self, tag: str, task: Fields, name: str, parent: ImportedTodo | None) -> ImportedTodo:
        status, reason = status_or_blocked(f"Task {name}", task.text("status"), self.doubts)
        title, priority = task.required("title"), priority_named(task.text("priority"))
        # Task Master reuses ids when tasks are moved or regenerated, so go by the title.
        key, likeness = self.names(f"taskmaster {tag} {parent.title if parent else ''}", title)
        named = (other.text("id") for other in task.children("dependencies", "id"))
        return ImportedTodo(
            line=0,
            ref=f"{tag}/{name}",
            key=key,
            likeness=likeness,
            title=title,
            description=_described(task, _TASK_PARTS),
            status=status,
            reason=reason,
            priority=parent.priority if parent and priority is None else priority,
            after=tuple(Blocker(f"{tag}/{other}") for other in named if other != name),
            parent=parent.ref if parent else None,
        )
