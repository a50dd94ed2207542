import plistlib

from loopx_tui.runner.autostart import service_for


def test_the_systemd_unit_keeps_odd_paths_literal_and_holds_no_key(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", '/opt/100% "tools"/bin')
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    service = service_for("linux", ["/my $env/python", "--jobs", "3"])
    assert service.path == f"{tmp_path}/systemd/user/loopx.service"
    lines = service.text.splitlines()
    assert 'ExecStart="/my $$env/python" "--jobs" "3"' in lines
    assert r'Environment="PATH=/opt/100%% \"tools\"/bin"' in lines
    assert "made-up-key" not in service.text


def test_the_launchd_agent_restarts_the_daemon_after_a_crash(monkeypatch):
    monkeypatch.setenv("PATH", "/a & b/bin")
    agent = plistlib.loads(service_for("darwin", ["loopx", "daemon"]).text.encode())
    assert agent["ProgramArguments"][-1] == "daemon"
    assert agent["EnvironmentVariables"]["PATH"] == "/a & b/bin"
    assert agent["KeepAlive"] == {"SuccessfulExit": False}


def test_the_service_uses_the_same_worktrees_and_inbox_as_the_shell(monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/elsewhere/state")
    lines = service_for("linux", ["loopx", "daemon"]).text.splitlines()
    assert 'Environment="XDG_STATE_HOME=/elsewhere/state"' in lines
