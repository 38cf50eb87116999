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
# What another version of jax is likely to break: the core's use of its internals, each game's step, and
# training with its checkpoints. That environment has no PyTorch, Warp or other large library.
NEWEST_TESTS := \
	tests/core/test_code_paths.py \
	tests/core/test_compiled.py \
	tests/core/test_rollout.py \
	tests/core/test_batch.py::test_it_runs_under_vmap_over_seeds \
	tests/core/test_batch.py::test_lazy_starts_equal_masked_ones \
	tests/core/test_devices.py::test_gradients_on_two_devices_equal_one_devices \
	tests/core/test_devices.py::test_a_batch_runs_inside_the_users_own_shard_map \
	tests/every_game/test_batches.py::test_flags_last_one_step \
	tests/every_game/test_contract.py::test_the_default_game_fits_its_specs_even_with_x64_on \
	tests/microrts/test_bots.py::test_a_worker_rush_gathers_with_its_oldest_worker_and_attacks_with_the_rest \
	'tests/microrts/test_play.py::test_a_recording_of_the_original_replays_exactly[legal]' \
	tests/test_package.py::test_importing_and_making_touch_nothing \
	tests/training/test_repeatability.py \
	tests/training/test_wrapped_runs.py::test_a_loaded_policy_sees_what_it_saw_in_training \
	tests/training/test_wrapped_runs.py::test_the_statistics_are_resumed

# The original Neural MMO installs under no later Python.
NMMO_PYTHON ?= python3.10

WORKERS ?= auto
PYTEST := -m pytest --numprocesses $(WORKERS) --maxprocesses 8 --dist worksteal --durations 20
# A run that can reach the recordings compiles as users do, which is slower: see tests/compiling.py.
NO_RECORDINGS := --ignore tests/conformance
# Users' programs and commands. Most run in a process of their own, and share little with the other slow tests.
EXAMPLES := tests/promises tests/test_docs.py tests/test_install.py tests/test_notebooks.py

.PHONY: demo environments test test-slow test-training test-examples test-conformance test-newest test-gymnax
.PHONY: test-long lint docs figures gpu soak fuzz oracles

demo: $(BARE)
	$(BIN)/jaxenv run microrts --map basesWorkers8x8 --observation compact --num-envs 4096 --steps 2400 --gif demo.gif

environments: $(INSTALLED) $(WITH_GYMNAX) $(WITH_NEWEST_JAX)

test: $(INSTALLED)
	$(BIN)/python $(PYTEST) $(NO_RECORDINGS) -m "not slow and not long"

test-slow: $(INSTALLED)
	$(BIN)/python $(PYTEST) $(NO_RECORDINGS) $(addprefix --ignore ,tests/training $(EXAMPLES)) -m "slow and not long"

test-training: $(INSTALLED)
	$(BIN)/python $(PYTEST) tests/training -m "slow and not long"

test-examples: $(INSTALLED)
	$(BIN)/python $(PYTEST) $(EXAMPLES) -m "slow and not long"

test-conformance: $(INSTALLED)
	$(BIN)/python $(PYTEST) tests/conformance -m "not long"

test-newest: $(WITH_NEWEST_JAX)
	.venv-newest/bin/python $(PYTEST) $(NEWEST_TESTS)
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

# The tables and the plot of docs/performance.md, beside the originals.
figures: $(INSTALLED)
	PYTHON=$(PYTHON) tests/oracles/install_microrts.sh
	PYTHON=$(NMMO_PYTHON) tests/oracles/install_nmmo.sh
	$(BIN)/python -m tests.figures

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
