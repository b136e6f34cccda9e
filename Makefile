PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test test-servers lint repro compile lock

install: .venv/installed

# Bytecode is compiled now, because it makes TensorFlow and MLflow import three times as fast.
.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cxrflow needs Python 3.11 or newer: make PYTHON=...")'
	@echo "Installing into .venv (about 4 GB)"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.lock --editable .
	@touch $@

demo: install
	@env PATH="$${PATH#*:}" $(BIN)/cxrflow demo

test: install
	$(BIN)/pytest -m "not servers"

# These need programs that pip cannot install: see docs/development.md.
test-servers: install
	$(BIN)/pytest -m servers

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

repro: install
	$(BIN)/cxrflow demo --data-only
	$(BIN)/dvc repro
	$(BIN)/dvc metrics show

compile: install
	$(BIN)/cxrflow compile

lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --extra dev --universal --python-version 3.11 --no-annotate --no-header --output-file requirements.lock
