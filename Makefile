# Needs only Python 3.11 or later and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint benchmark constraints

demo: .venv/installed  ## Map the forest around Raleigh from a few polygons and answers.
	mkdir -p demo
	$(BIN)/limen find examples/raleigh.tif --examples examples/raleigh_polygons.gpkg --label label --class forest \
		--answers examples/raleigh_answers.gpkg -o demo/forest.tif --model demo/forest.json --overwrite

test: .venv/installed-dev  ## Run the tests.
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/python -m pytest --numprocesses auto --dist loadfile

lint: .venv/installed-dev  ## Check style, types and the order of the layers.
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev  ## Time limen beside its peers. See ARGS=--help.
	$(BIN)/python benchmarks/run.py $(ARGS)

constraints: .venv/installed-dev  ## Pin the versions now in .venv. Use the oldest supported Python.
	echo "# The versions that make installs. Written by 'make constraints'." > constraints.txt
	$(BIN)/python -m pip list --format freeze --exclude limen --exclude pip --exclude setuptools >> constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

# pip reads dependency groups since 25.1.
.venv/installed-dev: .venv/installed
	$(INSTALL) "pip>=25.1"
	$(INSTALL) --editable ".[app,dask,notebook]" --group dev
	touch $@
