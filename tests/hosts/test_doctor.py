from loopx_tui.hosts.doctor import findings
from tests.support.cli import BIN
from tests.support.git_repository import commit, git


def levels(folder):
    return {finding.id: finding.level for finding in findings(str(folder))}


def test_with_no_adapter_there_is_nothing_to_say(folder):
    assert findings(str(folder)) == []


def test_codex_is_reminded_of_each_approval_until_it_has_both(loopx, folder, home):
    loopx("install", "codex", "--execute")
    (config := home / ".codex/config.toml").parent.mkdir()

    assert "trust the project and approve its hooks" in findings(str(folder))[0].remedy

    config.write_text(f'[projects."{folder}"]\ntrust_level = "trusted"\n')
    assert findings(str(folder))[0].remedy.endswith(", and approve its hooks.")

    for event in ("stop", "user_prompt_submit"):
        assert levels(folder)["codex_approvals"] == "warning"
        table = f'[hooks.state."{folder}/.codex/hooks.json:{event}:0:0"]'
        config.write_text(f'{config.read_text()}{table}\ntrusted_hash = "sha256:0"\n')
    assert levels(folder) == {"codex_approvals": "ok", "loop_driver.codex": "ok"}


def test_hooks_that_cannot_run_are_reported(loopx, folder):
    loopx("install", "claude-code", "--execute")
    settings = folder / ".claude/settings.json"
    assert levels(folder) == {"loop_driver.claude-code": "ok"}

    settings.write_text(settings.read_text().replace(str(BIN), "/moved"))
    assert levels(folder) == {"loop_driver.claude-code": "error"}

    for text in ("{", "{}"):
        settings.write_text(text)
        assert levels(folder) == {"loop_driver.claude-code": "warning"}


def test_a_status_line_alone_does_not_pass_for_the_hooks(loopx, folder):
    loopx("install", "claude-code", "--execute")
    settings = folder / ".claude/settings.json"
    settings.write_text(settings.read_text().replace("UserPromptSubmit", "Notification"))

    assert levels(folder) == {"loop_driver.claude-code": "warning"}
    loopx("install", "claude-code", "--execute")
    assert levels(folder) == {"loop_driver.claude-code": "ok"}


def test_a_setting_that_turns_off_all_hooks_is_named(loopx, folder, home):
    (settings := home / ".claude/settings.json").parent.mkdir()
    settings.write_text('{"disableAllHooks": true}')

    assert f"{settings} sets disableAllHooks" in loopx("install", "claude-code", "--execute").stdout
    assert str(settings) in findings(str(folder))[0].detail

    (folder / ".claude/settings.local.json").write_text('{"disableAllHooks": false}')
    assert levels(folder) == {"loop_driver.claude-code": "ok"}


def test_an_adapter_in_a_worktree_is_found_from_there(loopx, project, folder, tmp_path):
    commit(folder, "Start")
    git(folder, "worktree", "add", worktree := tmp_path / "feature")
    loopx("install", "claude-code", "--execute", cwd=worktree)

    assert "claude-code adapter is installed" in loopx("doctor", cwd=worktree).stdout


def test_a_goal_bridge_that_does_not_meter_needs_installing_again(loopx, owner, folder):
    loopx("install", "opencode", "--execute")
    assert levels(folder) == {"loop_driver.opencode": "ok"}
    owner.goals.configure(max_tokens=1_000)
    assert findings(str(folder))[0].remedy.endswith("--with-goal-bridge")

    loopx("install", "opencode", "--execute", "--with-goal-bridge")
    assert levels(folder) == {"loop_driver.opencode": "ok"}

    owner.goals.configure(max_tokens=None)
    (folder / ".opencode/plugins/loopx.js").write_text("// An earlier bridge")
    assert findings(str(folder))[0].remedy.endswith("--with-goal-bridge")


def test_a_cost_cap_needs_our_status_line_or_one_that_feeds_it(loopx, owner, folder, home):
    (settings := home / ".claude/settings.json").parent.mkdir()
    settings.write_text('{"statusLine": {"type": "command", "command": "sh ~/line.sh"}}')
    loopx("install", "claude-code", "--execute")
    assert levels(folder) == {"loop_driver.claude-code": "ok"}

    owner.goals.configure(max_cost=5)
    assert "pipe its input" in findings(str(folder))[0].remedy

    (home / "line.sh").write_text("loopx hook claude-code --status-line")
    assert levels(folder) == {"loop_driver.claude-code": "ok"}
