import stat
from pathlib import Path

import pytest

from loopx_tui import user_files


@pytest.mark.parametrize("new", [b"new", None])
def test_each_version_is_kept_where_only_the_user_can_read_it(tmp_path, new):
    path, copies = tmp_path / "notes", []
    for text in ("first", "second"):
        path.write_text(text)
        copies.append(user_files.replace(path, new))
        assert user_files.read(path) == new
    assert [copy.read_text() for copy in copies] == ["first", "second"]
    assert stat.S_IMODE(copies[0].parents[1].stat().st_mode) == 0o700


def test_nothing_is_changed_if_no_copy_can_be_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "not a folder").touch()
    with pytest.raises(FileExistsError):
        user_files.replace(tmp_path / "notes", None, tmp_path / "not a folder")
    assert (tmp_path / "notes").read_text() == "mine"


def test_a_private_file_stays_private(tmp_path):
    (tmp_path / "key").touch(0o600)
    (tmp_path / "model").touch(0o755)
    user_files.replace(tmp_path / "key", tmp_path / "model")
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o700


def test_installing_the_daemon_keeps_a_unit_that_the_user_has_edited(loopx):
    unit = loopx.json("daemon", "install", "--execute")["path"]
    with open(unit, "w") as file:
        file.write("mine")
    with open(loopx.json("daemon", "install", "--execute")["copy"]) as copy:
        assert copy.read() == "mine"


def test_uninstalling_keeps_a_copy_of_the_settings_that_it_edits(loopx):
    files = loopx.json("install", "claude-code", "--execute")["files"]
    settings = next(Path(file["path"]) for file in files if file["path"].endswith(".json"))
    installed = settings.read_text()
    copies = loopx.json("uninstall", "claude-code", "--execute")["copies"]
    assert Path(copies[str(settings)]).read_text() == installed
