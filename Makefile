PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-cluster lint bench

demo: .venv/.product .venv/.kernels
	$(BIN)/motewatch demo $(ARGS)

test: lint .venv/.kernels
	.ci/install-system
	$(BIN)/pytest $(ARGS)

test-cluster: .venv/.tools .venv/.kernels
	.ci/install-cluster
	$(BIN)/pytest -m cluster tests/cluster $(ARGS)

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.tools .venv/.kernels
	.ci/install-system
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev,cluster]'
	@touch $@ .venv/.product

# Compiled kernels are named after the sources, so each change leaves the old ones behind.
.venv/.kernels: $(shell find shared -name '*.py') | $(BIN)/pip
	@find shared -name '*.nb[ic]' -delete
	@touch $@
