"""How a lesson's source reads to the owner."""

from loopx_kernel import OWNER
from loopx_kernel.core.model.summaries import Lesson
from loopx_tui.services.event_phrases import who


def source_of(lesson: Lesson) -> str:
    learnt_on = f", on #{lesson.todo}" if lesson.todo else ""
    is_edited = lesson.is_owners and lesson.author != OWNER.id
    return f"from {who(lesson.author)}{learnt_on}{', edited by you' if is_edited else ''}"
