import shutil

from loopx_tui import projects


def test_a_project_is_listed_once_however_it_is_reached(project, folder, tmp_path):
    (tmp_path / "link").symlink_to(folder)
    for path in (folder, tmp_path / "link", folder):
        projects.remember(str(path))
    assert projects.connected() == [str(folder)]


def test_a_project_whose_state_is_gone_is_left_out(project, folder):
    projects.remember(str(folder))
    shutil.rmtree(folder / ".loopx")
    assert projects.connected() == []


def test_a_home_that_cannot_be_written_stops_nothing(project, folder, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file"))
    projects.remember(str(folder))
    assert projects.connected() == []


def test_a_deleted_project_is_forgotten_but_one_on_an_absent_disk_is_not(tmp_path):
    deleted, unmounted = tmp_path / "deleted", tmp_path / "mount/project"
    for root in (deleted, unmounted):
        root.mkdir(parents=True)
        projects.remember(str(root))
    for root in (deleted, unmounted):
        root.rmdir()
    projects.remember(str(tmp_path))
    for root in (deleted, unmounted):
        (root / ".loopx").mkdir(parents=True)
    assert projects.connected() == [str(unmounted)]
