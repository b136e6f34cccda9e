PYTHON ?= python3
BIN := .venv/bin
LOCK := $(BIN)/uv pip compile --quiet --python-version 3.11 --no-annotate --no-header
ENGINE ?= docker
REGISTRY ?=
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test test-models test-rest test-servers test-platform test-long lint bench results repro compile images push lock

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

# Each kind of test runs as two halves side by side, since a half mostly keeps one core busy. They share one run of the
# demo, which the first half makes while the second tests the data.
SHARING = export TESTS_SHARE=$$(mktemp -d); trap 'rm -rf "$$TESTS_SHARE"' EXIT;
TESTS := $(sort $(patsubst %/,%,$(dir $(wildcard tests/*/test_*.py)))) $(wildcard tests/test_*.py)
MODEL_TESTS := tests/evaluation tests/imaging tests/inference tests/monitoring tests/serving tests/steps tests/training
test: install
	$(SHARING) $(MAKE) --jobs=2 --output-sync test-models test-rest

test-models: install
	$(BIN)/pytest -m "not servers" $(MODEL_TESTS)

test-rest: install
	$(BIN)/pytest -m "not servers" tests/data $(filter-out tests/data $(MODEL_TESTS),$(TESTS))

# These need programs that pip cannot install: see docs/development.md.
test-servers: install
	$(MAKE) --jobs=2 test-platform test-long

test-platform: install
	$(BIN)/pytest -m servers tests/infra tests/pipeline

test-long: install
	$(BIN)/pytest -m servers --ignore tests/infra --ignore tests/pipeline

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA is a folder of the public sets: see docs/figures.md.
bench: install
	$(BIN)/python -m benchmarks.speed "$(DATA)" .cxrflow/bench $(ARGS)

results: install
	$(BIN)/python -m benchmarks.results "$(DATA)" .cxrflow/results $(ARGS)

repro: install
	$(BIN)/cxrflow demo --data-only
	$(BIN)/dvc repro
	$(BIN)/dvc metrics show

compile: install
	$(BIN)/cxrflow compile

# REGISTRY is a host, with or without a path. If it ends in a hyphen, it runs on into each image's name.
# BUILD_FLAGS can hold --build-arg BASE_IMAGE=...
IMAGE := $(REGISTRY)$(if $(filter-out %/ %-,$(REGISTRY)),/)cxrflow
export DOCKER_BUILDKIT := 1
images: image-steps image-train image-serving image-mlflow

image-steps: FROM := --file components/Dockerfile
image-train: FROM := --file components/Dockerfile --build-arg CUDA=true
image-serving: FROM := --file serving/Dockerfile
image-mlflow: FROM := --file mlflow/Dockerfile
image-%:
	$(ENGINE) build $(BUILD_FLAGS) $(FROM) --tag $(IMAGE)-$*:$(VERSION) .

# A name whose first part is not a host goes to Docker Hub.
push:
	@echo '$(IMAGE)' | grep -Eq '^(localhost|[^/]*[.:][^/]*)/' || \
		{ echo "error: name the registry's host, as in: make push REGISTRY=registry.example/team" >&2; exit 1; }
	$(MAKE) images
	for name in steps train serving mlflow; do $(ENGINE) push $(IMAGE)-$$name:$(VERSION) || exit; done

# CUDA's libraries have a lock of their own, so that only the train image downloads them.
# TensorFlow is built on cuDNN 9.10, which is also the last to run on a V100 or a P100.
lock:
	$(LOCK) pyproject.toml mlflow/requirements.txt --extra dev --universal --output-file requirements.lock
	printf '%s\n' 'tensorflow[and-cuda]' 'nvidia-cudnn-cu12<9.11' \
		| $(LOCK) - --constraint requirements.lock --python-platform linux | grep ^nvidia- > components/cuda.lock
