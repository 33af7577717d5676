PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
# Most tests use one core, so two of them run at a time.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: serve install test test-full lint

# make serve ARGS="--port 9000"
serve: $(VENV)/.plain
	$(BIN)/heatcount serve $(ARGS)

install: $(VENV)/.full

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-full: install
	$(PYTEST) $(ARGS)

# The top-level folders become one package only when installed, so mypy checks an installed copy.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(INSTALL) --quiet --no-deps --no-compile --target build/installed .
	cd build/installed && $(BIN)/mypy --config-file $(CURDIR)/pyproject.toml --cache-dir $(CURDIR)/.mypy_cache \
		heatcount $(wildcard $(CURDIR)/benchmarks/*.py)

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("heatcount needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/.full: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable '.[train,dev]'
	touch $@ $(VENV)/.plain
