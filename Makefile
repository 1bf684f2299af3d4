# Each target makes its own environment; the machine needs only Python 3.11+, git and make.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-crash lint generate

# On a copy, so that the example keeps its bugs.
demo: .venv/.demo
	@copy=$$(mktemp -d) && trap 'rm -rf "$$copy"' EXIT && cp examples/cart/*.py "$$copy" \
	&& cd "$$copy" && iterant="$(CURDIR)/$(BIN)/iterant" \
	&& "$$iterant" iterate "fix the cart" --check "python3 -m unittest" --model local --seed 1 --max 10 \
	&& "$$iterant" diff last

# Tests start the command hundreds of times, which is slow where Python may not cache bytecode.
test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -q -n auto --dist loadfile -m "not real_model"
	$(BIN)/pytest -q -m real_model

test-crash: .venv/.test
	ITERANT_KILL_POINTS=200 $(BIN)/pytest -q -n auto tests/crash/test_kill.py tests/crash/test_kill_plan.py

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The typed keywords, the config's schema and docs/reference.md, from the source.
generate: .venv/.test
	PYTHONPATH=tests $(BIN)/python -m support.reference

.venv/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[local]"
	touch $@

.venv/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[all,dev]"
	touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "iterant needs Python 3.11 or newer; name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
