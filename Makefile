PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
PARALLEL := -q -n auto --maxprocesses 4 --dist loadfile
# Its cases share one id, so that in parallel only one would run.
FUZZING := tests/server/test_schemathesis.py
STUDIES := tests/cli/test_study.py tests/kernel/test_pymdp.py
QUICK_TESTS := $(addprefix tests/, \
	framework/test_config.py framework/test_packing.py framework/test_store.py framework/test_tables.py \
	framework/test_telemetry.py plugins/memory/test_knowledge.py plugins/memory/test_passages.py \
	langgraph/test_chat.py server/test_api.py cli/test_data.py cli/test_main.py cli/test_mcp.py)

.PHONY: demo test slow lowest installs lint bench schemas lock

# Each worker has a core, and more threads would only fight over it.
test slow lowest: export OMP_NUM_THREADS = 1
test slow lowest: export OPENBLAS_NUM_THREADS = 1

demo: .venv/base.installed
	$(BIN)/conation demo

test: .venv/test.installed
	$(BIN)/pytest $(PARALLEL) $(addprefix --ignore=,$(FUZZING) $(STUDIES))

# Fuzzing, the studies and the comparison with pymdp.
slow: .venv/test.installed
	$(BIN)/pytest $(PARALLEL) $(STUDIES)
	$(BIN)/pytest -q $(FUZZING)

# A few tests of each library's use, on the lowest versions that pyproject.toml allows.
lowest: .venv/test.installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --requirements pyproject.toml --extra all
	$(BIN)/uv pip install --quiet --python $(LOWEST) --editable . \
		fpdf2 hypothesis langgraph-checkpoint-sqlite playwright pytest pytest-asyncio pytest-xdist python-docx
	$(LOWEST)/bin/pytest $(PARALLEL) $(QUICK_TESTS)

# Downloads packages and a model, and takes minutes.
installs: .venv/test.installed
	$(BIN)/pytest $(PARALLEL) tests/installs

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
