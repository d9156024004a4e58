# make run [RECIPE=multi30k] [FLAGS="more snakemake arguments"]    make test    make lint

PYTHON ?= python3
CONDA ?= $(if $(shell command -v micromamba),micromamba,conda)
FAIRSEQ ?= .fairseq
COMET ?= .comet
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder
ADD_CUBLAS = PATH="$(abspath $(BIN)):$$PATH" sh envs/ddrs.post-deploy.sh

.PHONY: run test test-slow test-slurm test-wheel test-install test-fairseq test-comet test-kills lint install cublas

# Tests run side by side, so an idle thread of torch must sleep and not spin.
test test-slow test-slurm: export OMP_WAIT_POLICY = passive

run: $(RECIPE:%=recipes/%.yaml) install
	$(BIN)/snakemake $(if $(RECIPE),--configfile recipes/$(RECIPE).yaml) --cores all $(FLAGS)

test: install
	$(PYTEST) -m "not (slow or slurm or fairseq or comet)" $(FLAGS)

test-slow: install
	$(PYTEST) -m slow $(FLAGS)

# As root, with Debian's slurm-wlm, munge and iproute2.
test-slurm: install
	tests/cluster/with-slurm.sh $(BIN)/pytest -m slurm $(FLAGS)

test-wheel: install
	tests/installed/wheel.sh $(BIN)/python

test-install:
	tests/installed/fresh.sh $(PYTHON)

test-fairseq: install $(FAIRSEQ)/bin/fairseq-train
	PATH="$$PATH:$(abspath $(FAIRSEQ))/bin" $(BIN)/pytest -m fairseq $(FLAGS)

test-comet: install $(COMET)/bin/comet-score
	PATH="$$PATH:$(abspath $(COMET))/bin" $(BIN)/pytest -m comet $(FLAGS)

test-kills: install
	$(BIN)/python -m tests.cluster.kills $(FLAGS)

$(FAIRSEQ)/bin/fairseq-train:
	$(CONDA) env create --yes --quiet --prefix $(abspath $(FAIRSEQ)) --file envs/fairseq.yaml

$(COMET)/bin/comet-score:
	$(CONDA) env create --yes --quiet --prefix $(abspath $(COMET)) --file envs/comet.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

# The script adds cuBLAS 12 where GPUs are likely. `make install DDRS_CUDA=1` says that they are.
install: .venv/installed .venv/compiled $(if $(filter 1,$(DDRS_CUDA)),cublas)

# Installing compiles the native engine. This keeps it up to date, and says so if it cannot.
.venv/compiled: .venv/installed $(wildcard ddrs/decode/native/*.[ch] ddrs/decode/native/*/*.h)
	$(BIN)/python -m ddrs.decode.native.build && touch $@ || echo "The native engine is not built."

cublas: .venv/installed
	$(ADD_CUBLAS)

.venv/installed: pyproject.toml envs/constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -c envs/constraints.txt -e ".[dev]"
	$(ADD_CUBLAS)
	touch $@
