# Needs Python 3.11 or later, Rust, git and a C compiler. All else goes into .venv and the user's cache.

PYTHON ?= $(firstword $(foreach name,python3 python3.14 python3.13 python3.12 python3.11,\
	$(shell $(name) -c 'import sys; sys.version_info >= (3, 11) and print("$(name)")' 2>/dev/null)))
BIN := .venv/bin
EXTRAS := dev$(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo -gpu)
# Named after the extras, so that a checkout first set up without a GPU gets CuPy on a host with one.
INSTALLED := .venv/installed-$(EXTRAS)
# The tests run real torch, from an environment of its own.
TEST_TORCH := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tileport-test-torch
COMMA := ,
# Three even on two cores, since many tests wait for a child or a clock.
SIDE_BY_SIDE := -n 3 --dist loadfile --no-loadscope-reorder

.PHONY: run test quick lint setup

run: setup
	$(BIN)/tileport $(ARGS)

test: lint $(TEST_TORCH)/ready
	$(BIN)/python -m pytest $(SIDE_BY_SIDE) $(ARGS)

quick: lint
	$(BIN)/python -m pytest $(SIDE_BY_SIDE) -m "not slow" $(ARGS)

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing the Python packages into .venv; the first time this takes a few minutes."
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt \
		--editable '.[$(subst -,$(COMMA),$(EXTRAS))]'
	@touch $@

$(TEST_TORCH)/ready: | $(BIN)/pip
	@echo "Installing torch for the tests into $(TEST_TORCH)."
	scripts/install_test_torch.sh $(TEST_TORCH) $(BIN)/python

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Python 3.11 or later was not found. Name one: make PYTHON=/path/to/python" >&2; exit 3; }
	$(PYTHON) -m venv .venv
