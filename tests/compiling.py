"""How a run of the tests compiles.

Without optimisations XLA is much quicker, but builds another program, which rounds otherwise. So a run that
may replay the originals' recordings compiles everything as users do, and only other runs cut corners.
"""

import os
from pathlib import Path

import jax

CONFORMANCE = Path(__file__).resolve().with_name("conformance")

# A worker has one core, and XLA's older emitters compile in half the time. Newer jaxlibs have dropped them.
QUICK_FLAGS = ["--xla_cpu_parallel_codegen_split_count=1"]
if jax.__version_info__ < (0, 11):
    QUICK_FLAGS.append("--xla_cpu_use_fusion_emitters=false")


def may_replay_recordings(config):
    """Whether pytest's arguments can reach `tests/conformance`. One that is no path may name a module."""

    def resolved(argument):
        return (config.invocation_params.dir / argument.partition("::")[0]).resolve()

    paths = [resolved(argument) for argument in config.args]
    if any(path.is_relative_to(CONFORMANCE) or not path.exists() for path in paths):
        return True
    is_ignored = CONFORMANCE in map(resolved, config.getoption("ignore") or [])
    return not is_ignored and any(CONFORMANCE.is_relative_to(path) for path in paths)


def cut_corners():
    """Compile quickly, here and in the processes that tests start. Call it before anything uses a device."""
    os.environ.setdefault("XLA_FLAGS", " ".join(QUICK_FLAGS))
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
    jax.config.update("jax_disable_most_optimizations", True)


def cuts_corners():
    has_quick_flag = any(flag in QUICK_FLAGS for flag in os.environ.get("XLA_FLAGS", "").split())
    return has_quick_flag or jax.config.read("jax_disable_most_optimizations")
