"""How parents and the tree of a plan look."""

from loopx_kernel import Todo
from loopx_kernel.capabilities.board.records import Card
from loopx_tui.services.drawing import titles
from loopx_tui.services.drawing.lines import BLANK, Line, first_fitting

PART_OF = "⊂"
_BAR_CELLS = 6


def progress(parent: Todo, width: int) -> Line:
    """The bar is full only when every child is finished."""
    filled = _BAR_CELLS * parent.closed_children // parent.children
    bar = (("▰" * filled, "good"), ("▱" * (_BAR_CELLS - filled), "muted"))
    figures = f"{parent.closed_children:,}/{parent.children:,}"
    return first_fitting([(*bar, (f" {figures}", "muted")), ((figures, "muted"),)], width)


def family(card: Card, width: int) -> list[Line]:
    """The lines under an open card's title: its parent, and its progress if it is a parent."""
    todo = card.todo
    if todo.is_closed:
        return []
    parent = ((f"{PART_OF} ", "muted"), *titles.title(card.parent_title or "", "muted"))
    return [parent if todo.parent else BLANK, progress(todo, width) if todo.children else BLANK]
