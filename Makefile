PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs bench

# The demo has an environment of its own, which shows that it needs no extras.
demo: .venv-demo/ready
	.venv-demo/bin/python examples/quickstart.py $(if $(IMAGES),"$(IMAGES)")

test: .venv/ready
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/ready
	$(BIN)/sphinx-build -W --keep-going -q -b html docs docs/_build/html

bench: .venv/ready
	$(BIN)/python -m benchmarks $(TOPICS)

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install --quiet --editable .
	touch $@

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[test,docs,lint]"
	touch $@
