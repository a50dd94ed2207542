"""What real package managers installed outside the sandbox works inside, and stays as it was."""

import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.packages import GO_MODULE, TARBALL, WHEEL, serving, write
from tests.support.sandbox import MACHINES, become, inside

TOOLS = Path(__file__).parents[2] / ".venv-tools"
# Read before the tests get their scratch homes.
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or str(Path.home() / ".rustup")
PYPROJECT = """[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["greeting @ {url}"]
[tool.poetry]
package-mode = false
"""


def poetry(project, served, url):
    write(project, {"pyproject.toml": PYPROJECT.format(url=f"{url}/{WHEEL}")})
    return "poetry install", "poetry run python -c 'import greeting'"


def uv(project, served, url):
    write(project, {"pyproject.toml": PYPROJECT.format(url=f"{url}/{WHEEL}")})
    return "uv sync", "uv run --offline python -c 'import greeting'"


def uv_from_its_cache(project, served, url):
    install, check = uv(project, served, url)
    return f"{install} && rm -r .venv", check


def _package_json(project, url, **more):
    scripts = {"test": "node -r greeting -e 0"}
    manifest = {"scripts": scripts, "dependencies": {"greeting": f"{url}/{TARBALL}"}, **more}
    write(project, {"package.json": json.dumps(manifest)})


def npm(project, served, url):
    _package_json(project, url)
    return "npm install", "npm ci --offline && npm test"


def _pinned_pnpm():
    """The machine's own `pnpm` may be corepack's stand-in, which would go to the network."""
    if not (package := TOOLS / "lib/node_modules/pnpm").exists():
        pytest.skip("make test installs pnpm")
    return package


def pnpm(project, served, url):
    _pinned_pnpm()
    _package_json(project, url)
    return "pnpm install", "rm -r node_modules && pnpm install --offline && pnpm test"


def corepack(project, served, url):
    with tarfile.open(served / "pnpm.tgz", "w:gz", compresslevel=0) as archive:
        archive.add(_pinned_pnpm(), "package")
    _package_json(project, url, packageManager=f"pnpm@{url}/pnpm.tgz")
    return "corepack pnpm install", "corepack pnpm test"


def cargo(project, served, url):
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'
    library = {
        "Cargo.toml": package.format("greeting"),
        "src/lib.rs": 'pub const W: &str = "hello";',
    }
    write(served, library)
    needs = f'[dependencies]\ngreeting = {{ git = "file://{served}" }}\n'
    test = '#[test] fn greets() { println!("{}", greeting::W) }'
    write(project, {"Cargo.toml": package.format("app") + needs, "src/lib.rs": test})
    publish = f"(cd {served} && git init -q && git add . && git commit -qm Publish)"
    return f"{publish} && cargo fetch", "cargo test --lib --offline -- --nocapture"


def go(project, served, url):
    test = f"""package app
import ("testing"; "{GO_MODULE}")
func TestGreets(t *testing.T) {{ t.Log(greeting.Word) }}
"""
    write(project, {"go.mod": f"module app\nrequire {GO_MODULE} v1.0.0\n", "app_test.go": test})
    return f"GOPROXY={url} GOSUMDB=off go mod tidy", "go test -v -vet=off"


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    """The pinned tools, with none of this machine's settings and nothing to phone home about."""
    path = os.pathsep.join((f"{TOOLS}/bin", f"{TOOLS}/node_modules/.bin", os.environ["PATH"]))
    for name in set(os.environ) - {"HOME", "LANG", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    settings = {
        "PATH": path,
        "RUSTUP_HOME": RUSTUP_HOME,
        "RUSTUP_AUTO_INSTALL": "0",
        "COREPACK_ENABLE_UNSAFE_CUSTOM_URLS": "1",
        "COREPACK_DEFAULT_TO_LATEST": "0",
        "POETRY_KEYRING_ENABLED": "false",
        "VIRTUALENV_NO_PERIODIC_UPDATE": "1",
        "UV_PYTHON_DOWNLOADS": "never",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("tool", [poetry, uv, uv_from_its_cache, npm, pnpm, corepack, cargo, go])
def test_a_check_uses_what_was_installed_and_changes_none_of_it(
    tool, machine, home, tmp_path, monkeypatch
):
    if not shutil.which(program := tool.__name__.split("_")[0]):
        pytest.skip(f"{program} is not installed")
    become(machine, tmp_path, monkeypatch)
    project, served = tmp_path / "project", tmp_path / "served"
    served.mkdir()
    with serving(served) as url:
        install, check = tool(project, served, url)
        subprocess.run(install, shell=True, cwd=project, check=True)
    shutil.rmtree(served)
    before = contents(home)

    checked = inside(project, "sh", "-c", check)

    assert checked.returncode == 0, checked.stdout + checked.stderr
    assert "hello" in checked.stdout
    assert contents(home) == before
