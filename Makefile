# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# The benchmark has its own, on a Python built with profile-guided optimisation.
BENCH_VENV := build/bench/venv
# The tests spend much of their time waiting, so this is more than two cores would suggest. 0 runs them in turn.
TEST_WORKERS ?= 3
# postgres or mysql
CHAOS_DATABASE ?= postgres
# The tests start many processes, which would each compile the package again.
unexport PYTHONDONTWRITEBYTECODE
DEMO_TABLE := urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.marts.daily_revenue,PROD)

LINTERS := mypy ruff import-linter
SIDE_BY_SIDE := --no-print-directory --jobs 2 --output-sync --keep-going

.PHONY: run stop check test test-faults browser test-elasticsearch test-upgrade test-clients test-jvm chaos bench bench-quick lint format constraints
.PHONY: test-mysql test-mysql-quick test-neo4j test-production test-slow unit-tests $(LINTERS)

run: .venv/product
	$(BIN)/streams up --detach --demo
	@echo; echo '$$ streams search orders'; $(BIN)/streams search orders
	@echo; echo '$$ streams lineage "$(DEMO_TABLE)" --direction up'
	@$(BIN)/streams lineage "$(DEMO_TABLE)" --direction up
	@echo; echo 'The command is $(BIN)/streams. `make stop` stops the stack and keeps its data.'

stop: .venv/product
	$(BIN)/streams down

# All that needs no service.
check: .venv/tools
	@$(MAKE) $(SIDE_BY_SIDE) unit-tests $(LINTERS)

test: .venv/tools browser
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) tests/unit tests/integration

test-faults: .venv/tools
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) tests/faults

test-production: .venv/tools browser
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) tests/production

test-mysql: .venv/tools browser
	$(BIN)/pytest --database mysql --numprocesses $(TEST_WORKERS) tests/integration tests/production/chart/test_containers.py
	$(BIN)/pytest --database mysql --numprocesses $(TEST_WORKERS) tests/faults

# The part of `test-mysql` that every change is checked with.
test-mysql-quick: .venv/tools
	$(BIN)/pytest --database mysql --numprocesses 2 tests/integration/storage tests/faults/test_up_on_mysql.py

# They share one Neo4j, which has one database, so they run in turn.
test-neo4j: .venv/tools
	$(BIN)/pytest tests/neo4j

test-slow: .venv/tools browser
	$(BIN)/pytest -m slow

# For the web page's tests. It installs one only if it finds none.
browser: .venv/tools
	$(BIN)/python -m tests.support.browser

test-elasticsearch: .venv/tools
	$(BIN)/pytest -m search_engine --engine elasticsearch

test-upgrade: .venv/tools
	$(BIN)/pytest -m upgrade

test-clients: .venv/tools
	$(BIN)/pytest -m clients tests/clients

test-jvm: .venv/tools
	$(BIN)/pytest -m jvm

chaos: .venv/tools
	$(BIN)/pytest -m chaos -s --database $(CHAOS_DATABASE)

bench: $(BENCH_VENV)/tools
	$(BENCH_VENV)/bin/python -m benchmarks $(BENCH_OPTIONS)

bench-quick: $(BENCH_VENV)/tools
	$(BENCH_VENV)/bin/python -m benchmarks --only pipeline latency reindex api lineage \
		--size 50000 --seconds 5 --rounds 3 $(BENCH_OPTIONS)

lint: .venv/tools
	@$(MAKE) $(SIDE_BY_SIDE) $(LINTERS)

format: .venv/tools
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Pins what is installed now.
constraints: .venv/tools
	$(BIN)/pip freeze --exclude-editable --exclude uv > constraints.txt

# The steps of `check` and `lint`, which have done the set-up.
unit-tests:
	$(BIN)/pytest --quiet tests/unit

mypy:
	$(BIN)/mypy

ruff:
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

import-linter:
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/product

$(BENCH_VENV)/bin/pip: | .venv/product
	python="$$($(BIN)/python -m benchmarks.install)" && "$$python" -m venv $(BENCH_VENV)

$(BENCH_VENV)/tools: pyproject.toml constraints.txt | $(BENCH_VENV)/bin/pip
	$(BENCH_VENV)/bin/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
