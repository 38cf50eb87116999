PYTHON ?= python3
BIN := .venv/bin
BARE := .venv/.bare
INSTALLED := .venv/.installed
# gymnax holds back jax and Gymnasium, so what needs it is tested in an environment of its own.
WITH_GYMNAX := .venv-gymnax/.installed
PYTEST := -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

.PHONY: demo test test-slow test-long lint docs gpu soak fuzz oracles

demo: $(BARE)
	$(BIN)/jaxenv run microrts --map basesWorkers8x8 --observation compact --num-envs 4096 --steps 2400 --gif demo.gif

test: $(INSTALLED)
	$(BIN)/python $(PYTEST) -m "not slow and not long"

test-slow: $(INSTALLED) $(WITH_GYMNAX)
	$(BIN)/python $(PYTEST) -m "slow and not long"
	.venv-gymnax/bin/python $(PYTEST) tests/with_gymnax tests/adapters/test_gymnasium*.py

# What would take .ci/run past an hour on two cores.
test-long: $(INSTALLED)
	$(BIN)/python $(PYTEST) -m long

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

# It installs nothing, because a machine with a GPU may have no network.
gpu:
	$(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m tests.gpu_report $(PARTS) $(if $(MINUTES),--minutes $(MINUTES))

soak: $(INSTALLED)
	$(BIN)/python -m tests.stress.soak

fuzz: $(INSTALLED)
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.stress.fuzz

# Fresh games against the original microRTS, which needs Java.
oracles: $(INSTALLED)
	PYTHON=$(PYTHON) tests/oracles/install_microrts.sh
	$(BIN)/python -m tests.oracles.microrts_lockstep $(if $(SEED),--seed $(SEED))

$(BARE): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "jaxenv needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(INSTALLED): $(BARE)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(WITH_GYMNAX): pyproject.toml
	$(PYTHON) -m venv .venv-gymnax
	.venv-gymnax/bin/python -m pip install --quiet --editable ".[dev-gymnax]"
	touch $@
