import os
from itertools import islice

from loopx_tui.runner import transcripts
from loopx_tui.runner.transcripts import (
    Transcript,
    entries_before,
    entries_from,
    last_usage,
    transcript_path,
)


def texts(entries):
    return [entry.text for _, entry in entries]


def test_entries_are_read_from_either_end_and_a_half_written_one_is_left_out(tmp_path):
    path = transcript_path(str(tmp_path), 1)
    with Transcript(path) as transcript:
        for text in ("one", "two\nlines \udc80", "three"):
            transcript.write("worker", "message", text)
    with open(path, "ab") as file:
        file.write(b'{"at": 1, "role": "wor')

    assert texts(entries_from(path)) == ["one", "two\nlines \udc80", "three"]
    offset, last = next(entries_before(path))
    assert last.text == "three"
    assert texts(entries_before(path, offset)) == ["two\nlines \udc80", "one"]
    assert texts(entries_from(path, offset)) == ["three"]


def test_the_end_of_a_huge_transcript_is_read_without_the_rest(tmp_path):
    path = tmp_path / "huge.jsonl"
    with path.open("wb") as file:
        file.seek(2**36)  # A 64 GB hole: whatever read it all would never finish.
        file.write(b"\n" + b'{"at": 1, "role": "worker", "kind": "message", "text": "end"}\n' * 3)
    assert texts(islice(entries_before(str(path)), 3)) == ["end"] * 3
    path.unlink()


def test_a_pruned_transcript_reads_as_empty(tmp_path):
    assert texts(entries_before(str(tmp_path / "gone"))) == []
    assert last_usage(str(tmp_path / "gone")) == (0, 0)


def test_a_long_entry_keeps_both_ends(tmp_path):
    path = transcript_path(str(tmp_path), 1)
    with Transcript(path) as transcript:
        transcript.write("check", "output", "A" + "x" * (transcripts.ENTRY_CHARACTERS - 1) + "Z")
    [text] = texts(entries_from(path))
    assert len(text) <= transcripts.ENTRY_CHARACTERS
    assert (text[0], text[-1], "[cut from 16,001 characters]" in text) == ("A", "Z", True)


def test_a_full_transcript_says_so_and_still_records_what_was_spent(tmp_path, monkeypatch):
    monkeypatch.setattr(transcripts, "FILE_BYTES", 1000)
    path = transcript_path(str(tmp_path), 1)
    with Transcript(path) as transcript:
        for _ in range(100):
            transcript.write("worker", "output", "x" * 100)
        transcript.write("worker", "usage", "", 120, 0.5)
    assert os.path.getsize(path) < 1500
    assert "is full" in texts(entries_from(path))[-2]
    assert last_usage(path) == (120, 0.5)


def test_the_oldest_transcripts_go_when_there_are_too_many_or_too_much(tmp_path, monkeypatch):
    def write(cycle, size):
        with Transcript(transcript_path(str(tmp_path), cycle)) as transcript:
            transcript.write("worker", "output", "x" * size)
        return sorted(int(file.stem[6:]) for file in (tmp_path / ".loopx/transcripts").iterdir())

    monkeypatch.setattr(transcripts, "KEPT_FILES", 3)
    monkeypatch.setattr(transcripts, "KEPT_BYTES", 5000)
    assert [write(cycle, 10) for cycle in range(1, 5)][-1] == [2, 3, 4]
    write(5, 4900)
    assert write(6, 10) == [5, 6]
