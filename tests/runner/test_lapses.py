"""The record of a lapse is never read half made, and what changes after it is the owner's."""

import threading
import time

import pytest

from loopx_kernel.system import locks
from loopx_kernel.system.survey import FINE_TICK_NS
from loopx_tui.runner import lapses


@pytest.fixture
def root(project):
    return project.root


def begin(root):
    lapses.begin(root, None, f"run-1@{root}", root)


def test_there_is_none_to_read_until_its_writer_has_the_lock(root, monkeypatch):
    take, seen = locks.take, []

    def read_first(descriptor, patience=0, *, shared=False):
        if not shared:
            seen.append(lapses.noted(root))
        return take(descriptor, patience, shared=shared)

    monkeypatch.setattr(locks, "take", read_first)
    begin(root)
    assert seen == [None]


def test_a_reader_that_comes_while_the_processes_are_ended_gets_the_whole_record(
    root, folder, monkeypatch
):
    (folder / "guide").touch()
    seen = []
    reader = threading.Thread(target=lambda: seen.append(lapses.noted(root)))
    monkeypatch.setattr(lapses, "end_marked", lambda _: reader.start())
    begin(root)
    reader.join()
    assert seen == [lapses.noted(root)]
    assert "guide" in seen[0].files


def test_it_is_whole_only_when_the_clock_for_files_has_passed_its_end(root):
    begin(root)
    assert time.time_ns() - lapses.noted(root).ended_ns >= FINE_TICK_NS
