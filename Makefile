PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet
# The pins hold the newest JAX that Python 3.11 can have. `make test PINS=` takes the newest of all.
PINS ?= --constraint constraints.txt

.PHONY: demo test lint pytest install peers bert

demo: install
	$(BIN)/python train.py --out runs/demo --overwrite
	$(BIN)/python eval.py runs/demo
	$(BIN)/scratchnet check runs/demo "Avrel is warmer than Hesk."

test: lint pytest

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pytest: $(VENV)/dev-installed
	$(BIN)/pytest -n 2 --dist worksteal -q

install: $(VENV)/installed

peers: install
	$(INSTALL) $(PINS) --group peers

bert: install
	$(INSTALL) $(PINS) --group bert

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("scratchnet needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'pip>=25.1'
	$(INSTALL) $(PINS) --editable .
	touch $@

$(VENV)/dev-installed: $(VENV)/installed
	$(INSTALL) $(PINS) --group dev
	touch $@
