# Each target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, which would each compile the package again.
unexport PYTHONDONTWRITEBYTECODE
DEMO_TABLE := urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.marts.daily_revenue,PROD)

.PHONY: run stop test test-elasticsearch test-upgrade test-jvm chaos bench lint format constraints

run: .venv/product
	$(BIN)/streams up --detach --demo
	@echo; echo '$$ streams search orders'; $(BIN)/streams search orders
	@echo; echo '$$ streams lineage "$(DEMO_TABLE)" --direction up'
	@$(BIN)/streams lineage "$(DEMO_TABLE)" --direction up
	@echo; echo 'The command is $(BIN)/streams. `make stop` stops the stack and keeps its data.'

stop: .venv/product
	$(BIN)/streams down

test: .venv/tools
	$(BIN)/pytest

test-elasticsearch: .venv/tools
	$(BIN)/pytest -m search_engine --engine elasticsearch

test-upgrade: .venv/tools
	$(BIN)/pytest -m upgrade

test-jvm: .venv/tools
	$(BIN)/pytest -m jvm

chaos: .venv/tools
	$(BIN)/pytest -m chaos -s

bench: .venv/tools
	$(BIN)/python -m benchmarks

lint: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/tools
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Pins what is installed now.
constraints: .venv/tools
	$(BIN)/pip freeze --exclude-editable --exclude uv > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/product
