# make run [RECIPE=multi30k] [FLAGS="more snakemake arguments"]    make test    make lint

PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint install

run: $(RECIPE:%=recipes/%.yaml) install
	$(BIN)/snakemake $(if $(RECIPE),--configfile recipes/$(RECIPE).yaml) --cores all $(FLAGS)

test: install
	$(BIN)/pytest -n auto --dist loadfile $(FLAGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

install: .venv/installed

.venv/installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c envs/constraints.txt -e ".[dev]"
	touch $@
