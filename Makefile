PYTHON ?= python3
BIN := .venv/bin
BARE := .venv/.bare
INSTALLED := .venv/.installed
# gymnax holds back jax and Gymnasium, so what needs it is tested in an environment of its own.
WITH_GYMNAX := .venv-gymnax/.installed
# The newest jax that pyproject.toml allows. It needs a newer Python than jaxenv does.
NEWEST_JAX := 0.12
NEWER_PYTHON ?= python3.13
WITH_NEWEST_JAX := .venv-newest/.installed
# That environment stays light, and leaves out the test files that import one of these libraries.
HEAVY := gym|nbclient|playwright|sb3_contrib|stable_baselines3|supersuit|torch|wandb|warp
NEEDS_HEAVY = $(shell grep -rlE --include='test_*.py' '^(from|import) ($(HEAVY))\b' tests) tests/test_public_names.py

WORKERS ?= auto
PYTEST := -m pytest --numprocesses $(WORKERS) --maxprocesses 8 --dist worksteal --durations 20
# A run that can reach the recordings compiles as users do, which is slower: see tests/compiling.py.
NO_RECORDINGS := --ignore tests/conformance

.PHONY: demo environments test test-slow test-conformance test-newest test-gymnax test-long
.PHONY: lint docs gpu soak fuzz oracles

demo: $(BARE)
	$(BIN)/jaxenv run microrts --map basesWorkers8x8 --observation compact --num-envs 4096 --steps 2400 --gif demo.gif

environments: $(INSTALLED) $(WITH_GYMNAX) $(WITH_NEWEST_JAX)

test: $(INSTALLED)
	$(BIN)/python $(PYTEST) $(NO_RECORDINGS) -m "not slow and not long"

test-slow: $(INSTALLED)
	$(BIN)/python $(PYTEST) $(NO_RECORDINGS) -m "slow and not long"

test-conformance: $(INSTALLED)
	$(BIN)/python $(PYTEST) tests/conformance -m "not long"

test-newest: $(WITH_NEWEST_JAX)
	.venv-newest/bin/python $(PYTEST) $(NO_RECORDINGS) $(addprefix --ignore ,$(NEEDS_HEAVY)) -m "not slow and not long"
	.venv-newest/bin/python -m pytest tests/conformance/test_drive_rounding.py

test-gymnax: $(WITH_GYMNAX)
	.venv-gymnax/bin/python $(PYTEST) tests/with_gymnax tests/adapters/test_gymnasium*.py

# What there is no time for in .ci/run.
test-long: $(INSTALLED)
	$(BIN)/python $(PYTEST) $(NO_RECORDINGS) -m long
	$(BIN)/python $(PYTEST) tests/conformance -m long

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

# With the version pinned, too old a Python fails here and does not get an older jax.
$(WITH_NEWEST_JAX): pyproject.toml Makefile
	$(NEWER_PYTHON) -m venv .venv-newest
	.venv-newest/bin/python -m pip install --quiet --editable ".[dm-env,pettingzoo,test]" dm-tree "jax==$(NEWEST_JAX).*"
	touch $@
