from loopx_tui.hosts.doctor import findings
from tests.support.cli import BIN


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
