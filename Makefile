PYTHON ?= python3
VENV ?= .venv
SITE ?= $(or $(HEATCOUNT_SITE),demo)
BIN := $(abspath $(VENV))/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt
# Most tests use one core, so two of them run at a time.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
LINKS := $(addprefix heatcount/,splits training export adaptation serve app)

.PHONY: serve install test test-full lint

# make serve SITE=site.yaml ARGS="--port 9000"; SITE= runs no cameras.
serve: $(VENV)/.plain
	exec $(BIN)/heatcount serve $(if $(SITE),--site "$(SITE)") $(ARGS)

install: $(VENV)/.full $(LINKS)

test: install
	$(PYTEST) -m "not slow" $(ARGS)

test-full: install
	$(PYTEST) $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

# With these links, mypy and editors find `heatcount.training` and its siblings in place.
$(LINKS):
	ln -s ../$(@F) $@

$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("heatcount needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/.full: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) --editable '.[train,dev]'
	touch $@ $(VENV)/.plain
