# Each target makes the environment that it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3

.PHONY: demo test test-gpu lint bench

demo: .venv-demo/installed
	.venv-demo/bin/minigrad demo

test: .venv/installed
	.venv/bin/python -m pytest -q -n auto --maxprocesses 8

# This one installs nothing: PYTHON needs NumPy, CuPy, PyTorch, pytest and Hypothesis. With pytest-xdist it is quicker.
test-gpu:
	MINIGRAD_TEST_GPU=1 $(PYTHON) -m pytest -q tests $$($(PYTHON) -c 'import xdist; print("-n auto --maxprocesses 8")' 2>/dev/null)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

bench: .venv/installed
	.venv/bin/python -m benchmarks

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet -e .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -e '.[dev]'
	touch $@
