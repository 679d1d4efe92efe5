PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-oldest lint

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/scenemem demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# The lower bounds in pyproject.toml of the libraries whose behaviour has changed most.
OLDEST := gymnasium==1.1.0 h5py==3.11.0 protobuf==4.25.0 tensorboard==2.18.0

test-oldest: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target build/oldest $(OLDEST)
	OMP_NUM_THREADS=1 PYTHONPATH=build/oldest $(BIN)/pytest --numprocesses 2 \
		$(patsubst %,tests/test_%.py,store data import_gqn envs wrappers recorder stored_files)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
