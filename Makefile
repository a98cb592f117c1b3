PYTHON ?= python3
BIN = .venv/bin

.PHONY: run test lint setup

run: setup
	@ls data/*/manifest.json >/dev/null 2>&1 || $(BIN)/python -m precompute --layer all
	$(BIN)/python app.py

test: setup
	$(BIN)/python -m pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e ".[test]"
	touch $@
