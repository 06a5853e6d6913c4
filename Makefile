PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint .ci/constraints.txt
# Two processes of one thread each: the tests are small, and threads that wait make them crawl.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

.PHONY: demo test quick lint benchmark clean

demo: .venv/has-torch
	$(BIN)/gsp demo

test: lint
	$(PYTEST)

quick: .venv/has-dev
	$(PYTEST) -m "not slow"

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/has-dev
	$(BIN)/python -m benchmarks

clean:
	rm -rf build dist docs/_build docs/generated gsp-demo

$(BIN)/python:
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gsp needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv .venv

.venv/has-%: setup.cfg .ci/constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@
