PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.recipeplan-installed

# Set these on the command line. Plain assignment keeps out stray environment variables.
RESULTS =
PROFILE =
DATA =
SCHEMA =
SET =
LAUNCH =
RUNS =
BUILD =
FORCE =
ONLY =
SYSTEMS =
# The recipes read them from the environment, so spaces and quotes in a path are safe.
export RESULTS PROFILE DATA SCHEMA SET LAUNCH RUNS BUILD FORCE ONLY SYSTEMS
OPTIONS := --results "$$RESULTS" --profile "$$PROFILE" --data "$$DATA" --schema "$$SCHEMA" \
  --set "$$SET" --launch "$$LAUNCH" --runs "$$RUNS" --build "$$BUILD" --force "$$FORCE" \
  --only "$$ONLY" --systems "$$SYSTEMS"

.PHONY: book pdf reproduce verify lab test test-slow lint

book pdf reproduce verify: $(INSTALLED)
	@$(BIN)/python -m recipeplan.book $@ $(OPTIONS)

lab: $(INSTALLED)
	mkdir -p $(VENV)/share/jupyter/lab/settings
	cp chapters/jupyterlab.json $(VENV)/share/jupyter/lab/settings/overrides.json
	PATH="$$(cd $(BIN) && pwd):$$PATH" $(BIN)/jupyter lab chapters

# In the files' own order, so that the long smoke run starts first.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

# A chapter's imports are not sorted: `recipeplan.notebook` must quieten libraries before they load.
lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	copies=$$(mktemp -d) && trap 'rm -r "$$copies"' EXIT && cp $$(grep -l code-cell chapters/*.md) "$$copies" \
	  && $(BIN)/jupytext --quiet --to ipynb "$$copies"/*.md \
	  && $(BIN)/ruff check --config pyproject.toml --ignore I001 "$$copies"/*.ipynb
	$(BIN)/mypy

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("recipeplan needs Python 3.11 or newer; name one with PYTHON=")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile \
	  --constraint constraints.txt --editable '.[book,dev]'
	@# On all cores, unlike pip. Some packages hold files that are not meant to compile.
	$(BIN)/python -m compileall -qq -j0 lib $$($(BIN)/python -c 'import site; print(*site.getsitepackages())') || true
	touch $@
