import gc
import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

from tests import compiling

# Two devices, so that sharding is tested on any machine.
jax.config.update("jax_num_cpu_devices", 2)

# Compilation dominates the suite, so it is shared between workers and between runs.
CACHE = os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".cache" / "jax"))
jax.config.update("jax_compilation_cache_dir", CACHE)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"  # for the processes that tests start

# Tracing makes many short-lived objects, and a third of its time would go into looking for cycles among them.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


def pytest_configure(config):
    """XLA reads its flags once a process, so the choice of how to compile holds for the whole run."""
    if not compiling.may_replay_recordings(config):
        compiling.cut_corners()


def pytest_report_header():
    return f"compiling: {'with few optimisations' if compiling.cuts_corners() else 'as users do'}"


@pytest.fixture(autouse=True, scope="session")
def folder_for_stable_baselines(tmp_path_factory):
    """It would leave a folder of logs behind for each model."""
    os.environ["SB3_LOGDIR"] = str(tmp_path_factory.mktemp("sb3"))


@pytest.fixture(autouse=True)
def room_for_compiled_code():
    """The test modules keep their games as constants, and so keep all their code for the whole run.

    Every kernel holds memory mappings, and a process that passes Linux's 65,530 crashes.
    """
    mappings = Path("/proc/self/maps")
    if mappings.exists() and mappings.read_bytes().count(b"\n") > 25_000:
        jax.clear_caches()
        gc.collect()


@pytest.fixture
def optimised():
    """For tests that play so many games that running costs more than compiling."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
