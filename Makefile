PYTHON ?= python3
BIN := .venv/bin
# An NVIDIA driver brings nvidia-smi with it.
GPU := $(if $(shell command -v nvidia-smi),"tensorflow[and-cuda]")

.PHONY: demo install test lint

demo: install
	$(BIN)/python chatbot.py --mode train --workspace demo --data smalltalk --preset memorize
	$(BIN)/python chatbot.py --mode chat --workspace demo

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/python -m pytest

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -r requirements.txt $(GPU)
	touch $@

.venv/installed-dev: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev,pretrained,web,report,benchmarks,tensorboard]"
	touch $@
