.DEFAULT_GOAL := help
PYTHON ?= python3
VENV ?= .venv
# Runs a program of the environment, with a usable Java.
RUN = scripts/with-java $(VENV)/bin/
INSTALL = $(VENV)/bin/python -m uv pip install --quiet --compile-bytecode --python $(VENV)/bin/python

.PHONY: help setup demo test lint lock

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9.-]+:.*## /{printf "%-18s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: $(VENV)/installed ## Install the pinned packages into .venv

$(VENV)/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --constraint requirements.txt uv
	$(INSTALL) --requirements requirements.txt --editable .
	touch $@

demo: setup ## Plant clusters, choose centers for them, and check the proof
	$(RUN)kcenter-spark generate -n 200000 -k 20 -o build/demo/points --overwrite
	$(RUN)kcenter-spark kcenter build/demo/points --id id -k 20 -o build/demo/centers --overwrite
	$(RUN)kcenter-spark verify build/demo/points --model build/demo/centers

test: setup ## Run the tests
	$(RUN)pytest

lint: setup ## Check style and types
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

lock: ## Pin the versions again, after a change to pyproject.toml
	$(VENV)/bin/python -m uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.txt
