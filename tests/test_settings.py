import pytest

from loopx_tui import settings
from loopx_tui.settings import Settings, SettingsMistake


def write(data):
    settings.path().parent.mkdir(parents=True, exist_ok=True)
    settings.path().write_bytes(data)


def test_with_no_file_the_defaults_hold():
    assert settings.load() == Settings()


def test_a_file_from_a_windows_editor_reads_as_a_clean_one():
    write(b'\xef\xbb\xbftheme = "Nord"\r\ndensity = "COMPACT"\r\n\r\n[keys]\r\n\tundo = "U"\r\n')
    assert settings.load() == Settings("nord", "compact", True, {"undo": ["U"]})


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (b"them = 'nord'", "them: is not a setting"),
        (b"theme = 3", "theme: must be text"),
        (b"density = 'roomy'", "density: must be full or compact"),
        (b"bell = 'no'", "bell: must be true or false"),
        (b"keys = 'x'", "keys: must be a table"),
        (b"[keys]\nundo = 5", "keys.undo: must be a key"),
        (b"\ntheme = nord", "line 2"),
        ("theme = 'nord'".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(data, named):
    write(data)
    with pytest.raises(SettingsMistake) as caught:
        settings.load()
    assert str(caught.value).startswith(str(settings.path()))
    assert named in str(caught.value)


def test_saving_never_overwrites_a_file_that_cannot_be_read():
    write(b"[keys\nundo = 'U'")
    with pytest.raises(SettingsMistake):
        settings.save(theme="nord")
    assert settings.path().read_bytes() == b"[keys\nundo = 'U'"


def test_saving_through_a_link_into_dotfiles_keeps_the_link(tmp_path):
    (tmp_path / "mine.toml").write_text("bell = false")
    settings.path().parent.mkdir(parents=True)
    settings.path().symlink_to(tmp_path / "mine.toml")
    settings.save(density="compact")
    assert settings.path().is_symlink()
    assert settings.load() == Settings(density="compact", bell=False)


ANNOTATED = b"""# My board

theme   =  "nord"    # easy on the eyes
density = "full"

# Like my editor
[keys]
drop = [
    "D",  # not x
]"""


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_saving_changes_one_value_and_no_other_byte(start, newline):
    before = start + ANNOTATED.replace(b"\n", newline)
    write(before)
    settings.save(theme="monokai")
    settings.save(density="compact")
    after = before.replace(b"nord", b"monokai").replace(b"full", b"compact")
    assert settings.path().read_bytes() == after


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_a_new_setting_parts_no_comment_from_its_subject(newline):
    before = b"# Like my editor\n[keys]\nundo = 'U'\n".replace(b"\n", newline)
    write(before)
    settings.save(density="compact")
    assert settings.path().read_bytes() == b'density = "compact"' + newline + before


def test_saving_keeps_the_permissions_and_respects_them():
    write(ANNOTATED)
    settings.path().chmod(0o600)
    settings.save(theme="nord")
    assert settings.path().stat().st_mode & 0o777 == 0o600
    settings.path().chmod(0o444)
    with pytest.raises(SettingsMistake, match="is read-only"):
        settings.save(theme="monokai")
    assert settings.path().read_bytes() == ANNOTATED
    assert list(settings.path().parent.iterdir()) == [settings.path()]
