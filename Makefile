PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
LOWEST ?= .venv-lowest
PYTEST_OPTIONS ?= --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: demo serve test test-slow test-browser test-deployed test-lowest lint docs

demo: $(VENV)/.package
	$(BIN)/parimutuel demo

serve: $(VENV)/.server
	$(BIN)/parimutuel serve --demo

test: $(VENV)/.tools
	$(BIN)/pytest $(PYTEST_OPTIONS) -m 'not slow'

test-slow: $(VENV)/.tools
	$(BIN)/pytest $(PYTEST_OPTIONS) -m slow

test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python .ci/lowest.py > $(LOWEST)/constraints.txt
	$(LOWEST)/bin/python -m pip install --quiet --no-compile -c $(LOWEST)/constraints.txt -e '.[dev]'
	NUMBA_CACHE_DIR=$(abspath $(LOWEST))/numba $(LOWEST)/bin/pytest $(PYTEST_OPTIONS)

# Needs chromium on the PATH.
test-browser: $(VENV)/.tools
	$(BIN)/pytest tests/browser/test_*.py

# Needs Debian's postgresql and nginx. The first makes a cluster for this run alone.
test-deployed: $(VENV)/.tools
	pg_virtualenv -t env TEST_DATABASE=postgresql:///postgres \
		$(BIN)/pytest $(PYTEST_OPTIONS) tests/deployed/test_*.py tests/server

lint: $(VENV)/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.tools
	$(BIN)/mkdocs build --strict --quiet

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.package: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.server: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[serve]'
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev,docs]'
	touch $@
