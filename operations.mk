# Running on a schedule. The Makefile includes this file.

AIRFLOW_PORT ?= 8080
MLFLOW_PORT ?= 5000

.PHONY: airflow secrets drill hosts-drill stack-test stores-test

airflow: .venv/.operations
	@exec $(BIN)/arcmill schedule start --airflow-port $(AIRFLOW_PORT) --mlflow-port $(MLFLOW_PORT)

secrets:
	$(PYTHON) docker/generate_secrets.py .env
	mkdir -p var/inbox

drill: .venv/.dev
	$(BIN)/pytest --capture no --exitfirst tests/operations/check_drill.py

hosts-drill: .venv/.dev
	$(BIN)/python -m benchmarks.host_faults

stack-test: .venv/.dev
	$(BIN)/pytest --capture no tests/stack/check_compose.py

stores-test: .venv/.stores
	AZURITE=.venv/azurite/node_modules/.bin/azurite-blob $(BIN)/pytest tests/corpus/check_stores.py

.venv/.stores: .venv/.dev
	$(INSTALL) adlfs gcsfs gcp-storage-emulator
	npm install --prefix .venv/azurite --ignore-scripts --no-audit --no-fund azurite@3.37.0
	touch $@

.venv/.operations: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[airflow,mlflow,train]'
	touch $@ .venv/.base
