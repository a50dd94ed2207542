import json
import os
import tomllib

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from loopx_tui.hosts import HOSTS, host_named, hosts_in
from loopx_tui.hosts.install.parts import Unusable
from loopx_tui.hosts.install.target import Target
from tests.support.cli import BIN
from tests.support.git_repository import commit, git

THEIR_HOOK = {"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}
THEIRS = {
    ".claude/settings.json": b'\xef\xbb\xbf{"env": {"N": "\\u00e9"},\r\n\t"hooks": {"Stop": []}}',
    ".mcp.json": b'{"mcpServers": {"db": {"command": "db", "args": []}}}',
    ".codex/hooks.json": json.dumps({"hooks": {"Stop": [THEIR_HOOK]}}, indent=4).encode(),
    ".codex/config.toml": b'# mine\nmodel = "m"  # no newline follows',
    ".cursor/hooks.json": b'{"version": 1, "hooks": {}}\n',
    ".cursor/mcp.json": b"",
    "opencode.json": b'{ "theme": "dark" }',
}


def tree(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
        if not {".git", ".local"} & set(path.relative_to(folder).parts)
    }


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def everything(host):
    return [host, "--execute", "--with-mcp", *(["--with-goal-bridge"] * (host == "opencode"))]


def test_without_execute_it_only_previews(loopx, folder):
    reply = loopx.json("install", "claude-code")

    assert [file["action"] for file in reply["files"]] == ["create", "create"]
    assert (reply["dry_run"], reply["written"]) == (True, False)
    assert tree(folder) == {}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["no settings", "their settings"])
def test_install_twice_and_uninstall_once_gives_back_every_byte(loopx, folder, host, theirs):
    """Failure case: A hook captures every session."""
    write(folder, theirs)
    before = tree(folder)

    loopx("install", *everything(host))
    installed = tree(folder)
    assert installed != before
    assert loopx.json("install", *everything(host))["changed"] is False
    assert tree(folder) == installed

    loopx("uninstall", host, "--execute")
    assert tree(folder) == before


@pytest.mark.parametrize("host", HOSTS)
def test_user_installs_in_the_home_folder_and_not_in_the_project(loopx, folder, home, host):
    before = tree(home)

    loopx("install", *everything(host), "--user")
    assert tree(folder) == {}
    assert any("loopx" in name for name in tree(home))

    loopx("uninstall", host, "--execute", "--user")
    assert tree(home) == before


def test_what_the_user_changes_between_install_and_uninstall_stays(loopx, folder):
    loopx("install", *everything("codex"))
    hooks, config = folder / ".codex/hooks.json", folder / ".codex/config.toml"
    settings = json.loads(hooks.read_text())
    settings["hooks"]["Stop"][0]["hooks"] += THEIR_HOOK["hooks"]
    settings["hooks"]["SessionStart"][0]["matcher"] = "startup"
    settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["timeout"] = 5
    hooks.write_text(json.dumps(settings))
    config.write_text(config.read_text() + '[tui]\ntheme = "dark"\n')

    assert loopx.json("install", *everything("codex"))["changed"] is False
    loopx("uninstall", "codex", "--execute")

    assert json.loads(hooks.read_text()) == {"hooks": {"Stop": [{"hooks": THEIR_HOOK["hooks"]}]}}
    assert tomllib.loads(config.read_text()) == {"tui": {"theme": "dark"}}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"a": 1,}', "not valid JSON"),
        (b'// mine\n{"a": 1}', "line 1 column 1"),
        (b'{"a": "\xe9"}', "not valid JSON"),
        (b"[]", "JSON object"),
        (b'{"a": 1, "a": 2}', '"a" twice'),
        (b'{"hooks": []}', '"hooks" is not an object'),
        (b'{"hooks": {"Stop": {}}}', '"Stop" is not a list'),
        (b"[" * 100_000, "not valid JSON"),
    ],
    ids=range(8),
)
def test_settings_that_cannot_be_used_are_named_and_nothing_is_written(
    loopx, folder, content, cause
):
    write(folder, {".claude/settings.json": content})
    before = tree(folder)

    reply = loopx.json("install", "claude-code", "--execute", code=1)

    assert str(folder / ".claude/settings.json") in reply["error"]
    assert cause in reply["error"]
    assert tree(folder) == before


@pytest.mark.parametrize("content", [b"model = ", b"mcp_servers = {a = {command = 'a'}}"])
def test_a_codex_config_that_cannot_take_the_server_is_left_alone(loopx, folder, content):
    write(folder, {".codex/config.toml": content})
    before = tree(folder)

    assert "config.toml" in loopx("install", *everything("codex"), code=1).stderr
    assert tree(folder) == before


def test_a_skill_that_the_user_edited_is_neither_overwritten_nor_deleted(loopx, folder):
    loopx("install", "codex", "--execute")
    skill = folder / ".agents/skills/loopx/SKILL.md"
    skill.write_text(edited := skill.read_text().replace("one todo", "one small todo"))

    assert "SKILL.md" in loopx("install", "codex", "--execute", code=1).stderr
    assert "has been edited" in loopx("uninstall", "codex", "--execute").stdout
    assert skill.read_text() == edited
    assert not (folder / ".codex").exists()


@pytest.mark.parametrize("place", ["folder", "home"])
def test_the_users_own_status_line_is_not_hidden(loopx, folder, place, request):
    theirs = {"statusLine": {"type": "command", "command": "starship"}}
    write(request.getfixturevalue(place), {".claude/settings.json": json.dumps(theirs).encode()})

    assert "status line is kept" in loopx("install", "claude-code", "--execute").stdout

    settings = json.loads((folder / ".claude/settings.json").read_text())
    assert settings.get("statusLine") == (theirs["statusLine"] if place == "folder" else None)


def test_linked_settings_stay_linked_and_private(loopx, folder, tmp_path):
    dotfile = tmp_path / "dotfile.json"
    dotfile.write_text("{}")
    dotfile.chmod(0o600)
    (folder / ".claude").mkdir()
    (folder / ".claude/settings.json").symlink_to(dotfile)

    loopx("install", "claude-code", "--execute")

    assert (folder / ".claude/settings.json").is_symlink()
    assert "hook claude-code" in dotfile.read_text()
    assert dotfile.stat().st_mode & 0o777 == 0o600


def test_a_link_to_settings_that_held_only_ours_outlives_them(loopx, folder, tmp_path):
    (link := folder / ".codex/hooks.json").parent.mkdir()
    link.symlink_to(dotfile := tmp_path / "hooks.json")

    loopx("install", "codex", "--execute")
    loopx("uninstall", "codex", "--execute")

    assert link.is_symlink() and not dotfile.exists()


def test_uninstall_works_when_the_store_is_gone(loopx, project, folder):
    loopx("install", "codex", "--execute")
    os.remove(project.db.path)

    loopx("uninstall", "codex", "--execute")

    assert not (folder / ".codex").exists()


def test_hooks_name_plain_loopx_only_if_any_shell_would_find_it(loopx, folder, tmp_path):
    def stop_commands():
        groups = json.loads((folder / ".codex/hooks.json").read_text())["hooks"]["Stop"]
        return [hook["command"] for group in groups for hook in group["hooks"]]

    loopx("install", "codex", "--execute")
    assert stop_commands() == [f"{BIN / 'loopx'} hook codex"]

    (tmp_path / "loopx").symlink_to(BIN / "loopx")  # As pipx leaves it.
    loopx("install", "codex", "--execute", env={"PATH": f"{tmp_path}{os.pathsep}/usr/bin"})
    assert stop_commands() == ["loopx hook codex"]


def test_from_a_subfolder_it_installs_at_the_top_of_the_project(loopx, project, folder):
    (folder / "src").mkdir()

    loopx("install", "cursor", "--execute", cwd=folder / "src")

    assert (folder / ".cursor/hooks.json").exists()


def test_in_a_worktree_the_sandbox_is_opened_to_the_shared_store(loopx, project, folder, tmp_path):
    """Failure case: The sandbox cannot reach the shared database."""
    commit(folder, "Start")
    git(folder, "worktree", "add", worktree := tmp_path / "feature")

    loopx("install", "claude-code", "--execute", cwd=worktree)
    local = json.loads((worktree / ".claude/settings.local.json").read_text())
    assert local == {"sandbox": {"filesystem": {"allowWrite": [project.state_folder]}}}
    assert f"--add-dir {project.state_folder}" in loopx("install", "codex", cwd=worktree).stdout

    loopx("uninstall", "claude-code", "--execute", cwd=worktree)
    assert tree(worktree) == {}


def test_the_goal_bridge_is_opt_in_and_only_for_opencode(loopx, folder):
    loopx("install", "opencode", "--execute")
    assert not (folder / ".opencode/plugins").exists()
    loopx("install", "codex", "--with-goal-bridge", code=2)


@pytest.mark.parametrize("host", HOSTS)
def test_the_instructions_are_under_500_words(folder, host):
    skill = host_named(host).parts(Target(host=host, checkout=folder, program="/opt/bin/loopx"))[0]

    assert 200 < len(skill.added_to(None).split(b"\n---\n")[1].split()) < 500


KEYS = st.sampled_from(["hooks", "Stop", "statusLine", "command", "matcher"]) | st.text(max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=10,
)


def leaves(node, path=()):
    if isinstance(node, dict):
        return [leaf for key, value in node.items() for leaf in leaves(value, (*path, key))]
    if isinstance(node, list):
        return [leaf for value in node for leaf in leaves(value, path)]
    return [(path, node)]


@given(theirs=st.dictionaries(KEYS, VALUES, max_size=4))
@example(theirs={"hooks": {"matcher": None}})
def test_any_settings_are_refused_or_keep_every_value(tmp_path, theirs):
    part = host_named("claude-code").parts(Target(host="claude-code", checkout=tmp_path))[1]
    original = json.dumps(theirs).encode()
    try:
        installed = part.added_to(original)
    except Unusable:
        assert "hooks" in theirs
        return

    assert all(leaf in leaves(json.loads(installed)) for leaf in leaves(theirs))
    assert part.added_to(installed) == installed
    assert part.removed_from(installed, original) == original
    assert leaves(json.loads(part.removed_from(installed, None) or "{}")) == leaves(theirs)


@pytest.mark.parametrize("name", HOSTS)
def test_a_host_is_loaded_for_each_of_its_variables_and_for_no_other(name):
    host = host_named(name)

    for variable in (*host.conversation_variables, *host.shell_variables):
        assert list(hosts_in({variable: "1", "PATH": "/bin"})) == [host]
