PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-gpu lint check-install

demo: $(VENV)/.base ## Teach a fruit and grade with it. DATA=folder uses your photos, and SCALE=a,b,c your stages
	$(BIN)/python examples/demo.py $(if $(DATA),"$(DATA)") $(if $(SCALE),--scale "$(SCALE)")

test: $(VENV)/.dev ## Tests on real photos run too if FRUITZOO_DATA is set
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-gpu: $(VENV)/.dev ## Needs an NVIDIA GPU
	$(BIN)/pip install --quiet --editable ".[tensorrt]"
	$(BIN)/pytest -m gpu

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

check-install: ## A wheel, and an install from git, must both grade outside the checkout
	PYTHON="$(PYTHON)" bash scripts/check_install.sh

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.base
