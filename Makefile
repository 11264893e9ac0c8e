PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test installs lint bench schemas lock

demo: .venv/base.installed
	$(BIN)/conation demo

test: .venv/test.installed
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Downloads packages and a model, and takes minutes.
installs: .venv/test.installed
	$(BIN)/pytest -q tests/installs

lint: .venv/test.installed .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One benchmark: make bench ONLY=kernel
bench: .venv/bench.installed
	$(BIN)/python -m tests.benchmarks $(ONLY)

schemas: .venv/test.installed
	$(BIN)/python -m conation.schemas schemas
	$(BIN)/python -m conation_server.openapi
	$(BIN)/python -m tests.manual.reference

# Needs uv.
lock:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Use Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
