"""A clock that tests move, and the proof that a refusal changed nothing."""

import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from loopx_kernel import Refusal

MINUTE, HOUR, DAY = 60, 3_600, 86_400


class Clock:
    """Starts at the real time, so that other processes agree with it until it is moved."""

    def __init__(self, now=None):
        self.now = float(int(time.time())) if now is None else now

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += seconds


def dump(project):
    with closing(sqlite3.connect(project.db.path)) as connection:
        return list(connection.iterdump())


@contextmanager
def refused(project, code, kind=Refusal):
    """The block must be refused with this code, and leave the store as it was."""
    before = dump(project)
    with pytest.raises(kind) as caught:
        yield caught
    assert caught.value.code == code, caught.value
    assert dump(project) == before
