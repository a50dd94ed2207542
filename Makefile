PYTHON ?= python3
BIN := .venv/bin
# Benchmarks time an installed wheel, as users have it, and not the editable install.
BENCH := .venv-bench/bin/python -P tests/benchmarks/run.py

.PHONY: demo test lint test-lowest test-hosts soak bench bench-peers bench-install screenshots docs clean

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

test-hosts: .venv/installed  ## The real Codex, Claude Code and OpenCode against a scripted model
	tests/real_hosts/run

soak: .venv/installed  ## The races, kills and property tests at full length
	LOOPX_SOAK=1 $(BIN)/pytest -q -n auto -m 'hypothesis or soak'

bench: bench-install  ## Every benchmark, or those named: make bench ONLY='tick board'
	$(BENCH) $(ONLY)

bench-peers: bench-install  ## The peers beside us, with no network
	PYTHON=$(PYTHON) tests/benchmarks/install-peers
	unshare --user --map-root-user --net sh -c 'PATH=$$PATH:/usr/sbin ip link set lo up && $(BENCH) peers'

bench-install:
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install -q '.[mcp]' pyte pytest

screenshots: .venv/installed  ## Regenerate screenshots/ from the real app
	$(BIN)/python -m tests.screenshots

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

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

clean:
	rm -rf .venv .venv-* .tools dist
