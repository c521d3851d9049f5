# Each target installs what it needs into .venv; only Python 3.11+ and make must be there.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
EXTRAS = arviz,biom,dask,jax,parquet,pymc,sklearn

.PHONY: demo test bounds floors lint benchmark

demo: $(VENV)/core.done
	$(BIN)/lepage demo

test: $(VENV)/test.done
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# The tests with every index in compiled code checked. Such kernels are cached apart.
bounds: $(VENV)/test.done
	NUMBA_BOUNDSCHECK=1 $(MAKE) test

# The oldest dependencies that pyproject.toml allows, without extras: files, the cache and one fit.
# The oldest pandas cannot make the dates that the test of a time zone needs.
floors: export PYTHONDONTWRITEBYTECODE =
floors: $(VENV)/floors/floors.done
	$(VENV)/floors/bin/pytest --quiet -k "not random and not come_back and not time_zone" tests/io \
		tests/data/test_dates.py tests/numerics/test_compile.py tests/cli/test_contract.py
	printf 'y,g\n1,a\n2,a\n4,b\n7,b\n5,b\n' | \
		$(VENV)/floors/bin/lepage regress - "y ~ g" --noise normal --method ml --csv -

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

$(VENV)/floors/floors.done: pyproject.toml
	$(PYTHON) -m venv $(@D)
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' $< > $(@D)/floors.txt
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint $(@D)/floors.txt \
		--editable . hypothesis openpyxl pytest
	touch $@

$(VENV)/%.done: $(VENV)/core.done
	$(BIN)/python -m pip install --quiet --group $*
	touch $@
