# Needs only Python 3.11+ and make. Everything is installed into .venv and .tools.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PLACEMENT := .tools/placement
PIP := $(BIN)/python -m pip --disable-pip-version-check install --quiet --no-compile
# The tests' many packages take pip five times as long. uv ignores pip's settings, such as a mirror.
UV := $(BIN)/uv pip install --quiet --python
# More workers than cores, as tests wait for other processes. Go trades memory for CPU with GOGC.
SUITE := env GOGC=400 $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder
LOCK := $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate

# Tests start many processes, and each would compile the whole project again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run run-scaled check test test-postgres test-package lint test-upstream chaos soak bench tools chart lock
.NOTPARALLEL:

run: $(VENV)/.runtime
	$(BIN)/slotboard serve $(ARGS)

# Two web processes, two workers, beat and the hooks, on a PostgreSQL and Redis of their own.
run-scaled: tools
	$(BIN)/python -m tests.support.stack $(ARGS)

# Before each commit. It needs nothing from `make tools`.
check: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadgroup -m "not slow" $(ARGS)

test: tools lint
	$(SUITE) --durations 10 $(ARGS)

test-postgres: tools
	$(BIN)/python -m tests.support.on_postgres $(SUITE) --only-database $(ARGS)

test-package: tools
	$(BIN)/pytest tests/packaging --timeout 1800 $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-upstream: tools
	$(BIN)/pytest tests/upstream $(ARGS)

chaos: tools
	$(BIN)/pytest tests/chaos --timeout 1800 $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/pytest tests/soak --timeout 4000 --capture no $(ARGS)

bench: tools $(PLACEMENT)/.installed
	$(BIN)/pytest tests/benchmarks --timeout 1800 $(ARGS)

$(PLACEMENT)/.installed: tests/benchmarks/placement-requirements.txt | $(BIN)/uv
	$(BIN)/python -m venv --without-pip $(PLACEMENT)
	$(UV) $(PLACEMENT)/bin/python --requirement $<
	@touch $@

tools: $(VENV)/.dev
	$(BIN)/python -m tests.support.tools

chart: $(VENV)/.dev
	$(BIN)/python -m deploy.helm.generate

# Keeps the versions already locked; `make lock ARGS=--upgrade` moves to the newest.
lock: | $(BIN)/uv
	$(LOCK) pyproject.toml --extra dev --output-file requirements-dev.txt $(ARGS)
	$(LOCK) pyproject.toml --constraint requirements-dev.txt --output-file requirements.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Slotboard needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(BIN)/uv: | $(BIN)/pip
	$(PIP) uv

$(VENV)/.runtime: requirements.txt pyproject.toml | $(BIN)/pip
	$(PIP) --requirement requirements.txt --editable .
	@touch $@

$(VENV)/.dev: requirements-dev.txt pyproject.toml | $(BIN)/uv
	$(UV) $(BIN)/python --requirement requirements-dev.txt --editable '.[dev]'
	@touch $@ $(VENV)/.runtime
