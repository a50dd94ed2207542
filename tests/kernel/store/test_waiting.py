"""Readers and writers take turns, however slow the disk."""

import os
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from loopx_kernel import Project, Refusal
from loopx_kernel.core.store import lock
from loopx_kernel.system import locks


def test_a_reader_that_met_a_commit_goes_before_the_next_writer(project, folder, monkeypatch):
    monkeypatch.setattr(lock, "_COURTESY_SECONDS", 60)
    is_waiting, may_look_again = threading.Event(), threading.Event()

    def sleep(_seconds):
        """The reader sleeps through the end of the commit, until a writer waits for it."""
        if threading.current_thread() is threading.main_thread():
            may_look_again.set()
        else:
            is_waiting.set()
            assert may_look_again.wait(30)

    def read():
        with Project.open(folder) as reader:
            return reader.as_owner().views.todos()

    monkeypatch.setattr(lock.time, "sleep", sleep)
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(project.db.path)) as committing:
        committing.execute("BEGIN EXCLUSIVE")
        seen = pool.submit(read)
        assert is_waiting.wait(30)
        committing.rollback()
        project.as_owner().todos.add("The next write")
        may_look_again.set()
        assert seen.result() == []


def test_a_suspended_reader_stops_no_writer(project, owner):
    with open(os.path.join(project.state_folder, "readers.lock")) as sign:
        locks.wait_for(sign.fileno(), shared=True)
        assert owner.todos.add("Written all the same").number == 1


def test_a_reader_gives_up_at_its_timeout(project, owner):
    project.db.timeout = 0.01
    with closing(sqlite3.connect(project.db.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(Refusal) as refusal:
            owner.views.goal()
    assert refusal.value.code == "store_busy"
