PYTHON ?= python3
BIN := .venv/bin
# Benchmarks time an installed wheel, as users have it, and not the editable install.
BENCH := .venv-bench/bin/python -P tests/benchmarks/run.py

.PHONY: demo test lint test-lowest test-hosts test-windows test-browser soak bench bench-peers bench-install screenshots screenshots-web recording docs clean

demo: .venv-demo/installed  ## The board on a scratch project, with scripted agents
	.venv-demo/bin/loopx demo

test: lint .venv-tools/installed  ## Ruff, strict mypy, import-linter and pytest
	$(BIN)/pytest -q -n auto

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-lowest: .venv/installed  ## The tests on the lowest declared versions, and never as root
	tests/lowest/run -n auto

test-hosts: .venv/installed  ## The real agent programs against a scripted model
	tests/real_hosts/run

test-windows: .venv-windows/installed  ## Windows's Python under Wine, and the types as Windows has them
	$(BIN)/mypy --config-file tests/windows/mypy.ini
	tests/windows/run

test-browser: .venv-browser/installed  ## The page in real Chromium, and notices through a real ntfy
	PATH="$(CURDIR)/.venv-browser/ntfy/bin:$$PATH" .venv-browser/bin/pytest -q -m browser tests/web

soak: .venv/installed  ## The races, kills and property tests at full length
	LOOPX_SOAK=1 $(BIN)/pytest -q -n auto -m 'hypothesis or soak'

bench: bench-install  ## Every benchmark, or those named: make bench ONLY='tick board'
	$(BENCH) $(ONLY)

bench-peers: bench-install  ## The peers beside us, with no network
	PYTHON=$(PYTHON) tests/benchmarks/install-peers
	unshare --user --map-root-user --net sh -c 'PATH=$$PATH:/usr/sbin ip link set lo up && $(BENCH) peers'

bench-install:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q '.[mcp,web]' pyte pytest

screenshots: .venv/installed  ## Regenerate screenshots/ from the real app
	$(BIN)/python -m tests.screenshots

screenshots-web: .venv-browser/installed  ## The same for the page, with Chromium
	.venv-browser/bin/python -m tests.web.screenshots

recording: .venv/installed  ## Film the real demo for the README
	$(BIN)/python -m tests.recording

docs: .venv/installed  ## Regenerate docs/commands.md from the commands' help
	$(BIN)/python -m tests.command_reference

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

# The package managers that the tests run inside the check's sandbox.
.venv-tools/installed: Makefile
	$(PYTHON) -m venv .venv-tools
	.venv-tools/bin/pip install -q poetry==2.5.4 uv==0.14.0
	npm install --prefix .venv-tools --no-audit --no-fund --global pnpm@10.34.11
	npm install --prefix .venv-tools --no-audit --no-fund --no-save corepack@0.34.6
	touch $@

# Chromium is the system's own, and ntfy needs micromamba.
.venv-browser/installed: pyproject.toml Makefile
	$(PYTHON) -m venv .venv-browser
	.venv-browser/bin/pip install -q -e '.[web]' playwright==1.66.1 pytest==9.2.0 \
		pytest-asyncio==1.5.0 hypothesis==6.179.0
	micromamba create -y -q -p "$(CURDIR)/.venv-browser/ntfy" --override-channels -c conda-forge ntfy=2.21.0
	touch $@

.venv-windows/installed: .venv/installed tests/windows/install
	tests/windows/install
	touch $@

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e '.[web]'
	touch $@

clean:
	rm -rf .venv .venv-* .tools dist
