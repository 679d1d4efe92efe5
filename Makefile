PYTHON ?= python3
# Memory Maze installs on nothing newer.
OLD_PYTHON ?= python3.12
BIN := .venv/bin
INSTALLED := .venv/.installed
MAZE := .venv-memory-maze

.PHONY: install demo test test-oldest lint memory-maze

install: $(INSTALLED)

memory-maze: $(MAZE)/.installed

demo: $(INSTALLED)
	$(BIN)/scenemem demo

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# The lower bounds in pyproject.toml of the libraries whose behaviour has changed most.
OLDEST := gymnasium==1.1.0 h5py==3.15.0 protobuf==6.31.1 tensorboard==2.21.0

test-oldest: $(INSTALLED)
	rm -rf build/oldest
	$(BIN)/python -m pip install --quiet --no-deps --target build/oldest $(OLDEST)
	OMP_NUM_THREADS=1 PYTHONPATH=build/oldest $(BIN)/pytest --numprocesses 2 \
		$(patsubst %,tests/test_%.py,store data import_gqn envs wrappers recorder stored_files)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo "$(PYTHON) is not Python 3.14. Name one: make PYTHON=python3.14" >&2; exit 1; }
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	@$(BIN)/python -c 'import sys; sys.exit(sys.version_info < (3, 14))' || \
		{ echo ".venv was made by a Python before 3.14. Delete it, and run make again." >&2; exit 1; }
	$(BIN)/python -m pip install --quiet --only-binary h5py --editable '.[dev]'
	touch $@

$(MAZE)/.installed:
	@$(OLD_PYTHON) -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 13))' || \
		{ echo "Memory Maze needs Python 3.10 to 3.12: make memory-maze OLD_PYTHON=..." >&2; exit 1; }
	$(OLD_PYTHON) -m venv --clear $(MAZE)
	$(MAZE)/bin/python -m pip install --quiet gym 'memory-maze>=1.0.3'
	touch $@
