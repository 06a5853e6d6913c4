PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint .ci/constraints.txt
# Two processes of one thread each: the tests are small, and threads that wait make them crawl.
PROCESSES := -n 2 --dist worksteal
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest $(PROCESSES)

.PHONY: demo test quick oldest lint benchmark clean

demo: .venv/has-torch
	$(BIN)/gsp demo

test: lint
	$(PYTEST)

quick: .venv/has-dev
	$(PYTEST) -m "not slow"

# The quick tests, with each library at the lower bound that setup.cfg gives it.
# Old libraries call what the newer ones beneath them have deprecated, which is no fault of gsp's.
oldest:
	$(PYTHON) -m venv .venv-oldest
	sed -n 's/^    \([A-Za-z0-9_-]*\)>=/\1==/p' setup.cfg > .venv-oldest/bounds.txt
	.venv-oldest/bin/python -m pip install --quiet --constraint .venv-oldest/bounds.txt --editable '.[dev]'
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest $(PROCESSES) -m "not slow" -W ignore::DeprecationWarning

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
