PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --constraint constraints.txt

export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: wheel-check install demo test benchmark gpu generated model containers

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	touch $@ .venv/installed

install: .venv/installed

demo: .venv/installed
	$(BIN)/bids-idgcn-data demo demo/study
	$(BIN)/bids-idgcn demo/study demo/out participant
	$(BIN)/bids-idgcn demo/study demo/out group

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

wheel-check: .venv/installed-dev
	scripts/check_install.sh

benchmark: .venv/installed
	$(BIN)/python -m benchmarks $(ARGS)

gpu: .venv/installed-dev
	$(BIN)/python -m benchmarks.gpu --check
	$(BIN)/pytest -m gpu
	$(BIN)/python -m benchmarks.gpu

generated: .venv/installed
	$(BIN)/python scripts/generate.py

# ABIDE is imported with: bids-idgcn-data abide abide --derivative rois_ho rois_cc200
model: .venv/installed
	$(BIN)/python -m scripts.build_model $(or $(ABIDE),abide) $(or $(OUT),out)

containers:
	scripts/container/check.sh
