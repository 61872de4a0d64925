PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-cluster lint bench

demo: .venv/.product
	$(BIN)/motewatch demo $(ARGS)

test: lint
	.ci/install-system
	$(BIN)/pytest $(ARGS)

test-cluster: .venv/.tools
	.ci/install-cluster
	$(BIN)/pytest -m cluster tests/cluster tests/upgrade $(ARGS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.tools
	.ci/install-system
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev,cluster,meshtastic]'
	@touch $@ .venv/.product
