PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test lint docs bench

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: setup
	$(BIN)/faultstream demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/mkdocs build --strict

.venv-bench/installed: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/pip install --requirement benchmarks/requirements.txt --editable .
	touch $@

bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/run.py
