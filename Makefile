PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint oracles

demo: $(INSTALLED)
	$(BIN)/jaxenv run microrts --map basesWorkers8x8 --observation compact --num-envs 4096 --steps 2400 --gif demo.gif

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Fresh games against the original, which needs Java.
oracles: $(INSTALLED)
	PYTHON=$(PYTHON) tests/oracles/install_microrts.sh
	$(BIN)/python -m tests.oracles.microrts_lockstep $(if $(SEED),--seed $(SEED))

$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxenv needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
