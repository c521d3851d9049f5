# Each target installs what it needs into .venv; only Python 3.11+ and make must be there.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
EXTRAS = arviz,biom,dask,jax,parquet,pymc,sklearn

.PHONY: demo test bounds lint benchmark

demo: $(VENV)/core.done
	$(BIN)/lepage demo

test: $(VENV)/test.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The tests with every index in compiled code checked. Such kernels are cached apart.
bounds: $(VENV)/test.done
	NUMBA_BOUNDSCHECK=1 $(MAKE) test

lint: $(VENV)/test.done $(VENV)/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/benchmark.done
	$(BIN)/python benchmarks/run.py $(ARGS)

$(VENV)/core.done: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/test.done: $(VENV)/core.done
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" --group test
	touch $@

$(VENV)/%.done: $(VENV)/core.done
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
