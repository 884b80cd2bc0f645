# Each target installs what it needs into .venv. Only Python 3.11 or later has to be there.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/with-base
	$(BIN)/wienervox demo

test: .venv/with-test
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/with-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("wienervox needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/with-base: TARGET := .
.venv/with-test: TARGET := .[test]
.venv/with-lint: TARGET := .[test,lint]
.venv/with-base .venv/with-test .venv/with-lint: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '$(TARGET)'
	@touch $@
