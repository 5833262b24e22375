PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint lowest-test

demo: .venv/.base
	rm -rf build/demo
	$(BIN)/arcmill parse examples/harbour.jsonl --out build/demo --keep topic
	$(BIN)/arcmill sql build/demo "SELECT doc_id, form AS subject, head_form AS predicate, \
		round(confidence, 2) AS confidence FROM arcs WHERE deprel = 'nsubj' \
		ORDER BY doc_key, sentence, word LIMIT 12"
	@echo
	@echo "To explore this corpus in a browser: $(BIN)/arcmill serve build/demo"

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadgroup

lowest-test: .venv/.dev
	$(BIN)/pytest tests/release/check_lowest.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[serve]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.base

include operations.mk
