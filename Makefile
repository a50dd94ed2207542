PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-hosts soak bench bench-peers screenshots docs clean

demo: .venv-demo/installed  ## The board on a scratch project, with scripted agents
	.venv-demo/bin/loopx demo

test: lint  ## Ruff, strict mypy, import-linter and pytest
	$(BIN)/pytest -q -n auto

test-hosts: .venv/installed  ## The real Codex, Claude Code and OpenCode against a scripted model
	tests/real_hosts/run

screenshots: .venv/installed  ## Regenerate screenshots/ from the real app
	$(BIN)/python -m tests.screenshots

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install -q -e .
	touch $@

clean:
	rm -rf .venv .venv-* .tools dist
