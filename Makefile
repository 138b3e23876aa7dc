PYTHON ?= python3
BIN := .venv/bin
# The folder of real payloads, API specs and CI logs. Tests that need it skip without it.
DATA ?=
DATA_OPTION := $(if $(DATA),--data=$(DATA))

.PHONY: install demo serve test lint bench reference lock

install: .venv/runtime

demo: .venv/runtime
	@$(BIN)/pipeline-worker demo $(ARGS)

serve: .venv/runtime
	@$(BIN)/pipeline-worker serve $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n auto $(DATA_OPTION) $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev
	$(BIN)/python -m benchmarks $(DATA_OPTION) $(ARGS)

reference: .venv/runtime
	$(BIN)/python -m docs.generate

# Needs uv. Run it after changing the dependencies in pyproject.toml.
LOCK := uv pip compile pyproject.toml -q --universal --python-version 3.11 --generate-hashes --no-header --no-annotate
lock:
	$(LOCK) --extra dev -o requirements/dev.txt
	$(LOCK) -c requirements/dev.txt -o requirements/runtime.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11 ...")'
	@$(PYTHON) -m venv .venv

.venv/runtime .venv/dev: .venv/%: requirements/%.txt pyproject.toml | $(BIN)/python
	@echo "Installing into .venv (once, about a minute)"
	@$(BIN)/pip install -qq --require-hashes --no-deps -r $<
	@$(BIN)/pip install -qq --no-deps -e .
	@touch $@ .venv/runtime
