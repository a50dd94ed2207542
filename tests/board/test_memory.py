"""A board that is left open for days keeps no more than it shows."""

import gc
import subprocess
import sys
import tracemalloc
from collections import Counter

from loopx_tui.services.drawing.lines import wrap


def census():
    gc.collect()
    return Counter(type(each).__name__ for each in gc.get_objects())


async def test_toasts_leave_nothing_behind(board):
    async def flood():
        for _ in range(12):
            b.app.toast("May I?", "Gate", "warning", 3_600)
            await b.settle()
            await b.settle()
        return census()

    async with board(toasts=True) as b:
        before = await flood()
        grown = await flood() - before
    assert grown["ToastHolder"] < 6
    assert grown["Strip"] < 100


async def test_closed_dialogs_leave_nothing_behind(board, owner):
    async def open_and_close(times):
        await b.press(*["enter", "escape"] * times)
        await b.settle()
        b.app.tick()  # The last one is cleared up on the clock.
        return census()

    owner.todos.add("Work")
    async with board() as b:
        before = await open_and_close(2)
        assert (await open_and_close(5) - before)["Strip"] < 100


def test_the_changing_output_of_a_check_is_not_remembered():
    tracemalloc.start()
    for dots in range(30):
        wrap("a line of output\n" * 300 + "." * dots, 80)
    gc.collect()
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 100_000


def test_old_garbage_is_collected_although_a_command_hardly_collects():
    program = """
import gc, weakref
import loopx_tui.cli.main
from loopx_tui.board import _collect_from_now_on

_collect_from_now_on()
class Widget: pass
widget = Widget()
widget.parent, gone = widget, weakref.ref(widget)
gc.collect()  # As a widget that lives for a while does, it joins the oldest generation.
del widget
work = [[] for _ in range(100_000)]
assert gone() is None
"""
    subprocess.run([sys.executable, "-c", program], check=True)
