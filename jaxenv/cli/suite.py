"""`jaxenv bench --all`: the standard cases, each at several batch sizes, as a table and a plot."""

import importlib.util
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import jax

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.options import describe_devices
from jaxenv.core.sharding import devices_for

T = TypeVar("T")

_GROWTH = 4  # from one batch size to the next
_SIZES_BELOW = 2  # the batch sizes of a sweep that lie below a case's usual one
_COPIES = 4  # of a step's arrays, which timing may hold at once


class Case(NamedTuple):
    """One environment that is timed."""

    title: str
    """What tables and plots call it."""

    make: Callable[[], jaxenv.Environment]
    """Builds it."""

    num_envs: int
    """Its usual batch, which is the largest on a CPU."""

    counts_agents: bool = False
    """Whether its steps are those of living players, and not of whole games."""

    library: str | None = None
    """An optional library that it needs."""


def _stacked_pistons() -> jaxenv.Environment:
    game = jaxenv.make("pistonball", observation="blue", size=(84, 84))
    return jaxenv.wrappers.FrameStack(game, 3, concatenate=True)


def _against(bot: str, impl: str = "jax") -> jaxenv.Environment:
    return jaxenv.Opponents(jaxenv.make("microrts", impl=impl), bot)


def _league() -> jaxenv.Environment:
    """A league of the cheaper bots, as a trainer plays it."""
    game = jaxenv.make("microrts", observation="compact")
    bots = ["worker_rush", "light_rush", "random_biased", "tactician"]
    return jaxenv.SkipToDecision(jaxenv.Opponents(game, bots, weights=[2, 2, 1, 2]), max_ticks=4)


CASES = {
    "microrts": Case("microRTS, one-hot", lambda: jaxenv.make("microrts"), 4096),
    "microrts_compact": Case(
        "microRTS, compact", lambda: jaxenv.make("microrts", observation="compact"), 4096
    ),
    "microrts_rush": Case("microRTS against worker_rush", partial(_against, "worker_rush"), 4096),
    "microrts_warp": Case(
        "microRTS against worker_rush, Warp", partial(_against, "worker_rush", "warp"), 4096, library="warp"
    ),
    "microrts_coac": Case("microRTS against coac", partial(_against, "coac"), 4096),
    "microrts_mayari": Case("microRTS against mayari", partial(_against, "mayari"), 4096),
    "microrts_league": Case("microRTS against four bots, up to 4 ticks", _league, 1024),
    "drive": Case("Drive, generated scenes", lambda: jaxenv.make("drive"), 1024, counts_agents=True),
    "nmmo_alive": Case(
        "Neural MMO, all alive",
        lambda: jaxenv.make("nmmo", immortal=True, max_steps=64),
        64,
        counts_agents=True,
    ),
    "nmmo": Case("Neural MMO, whole episodes", lambda: jaxenv.make("nmmo"), 64, counts_agents=True),
    "nmmo_pursuit": Case(
        "Neural MMO, NPCs in pursuit",
        lambda: jaxenv.make("nmmo", npc_neutral_from=0.0),
        64,
        counts_agents=True,
    ),
    "sc2_beacon": Case("MoveToBeacon", lambda: jaxenv.make("sc2", map="MoveToBeacon"), 1024),
    "sc2_roaches": Case("DefeatRoaches", lambda: jaxenv.make("sc2", map="DefeatRoaches"), 1024),
    "pistonball": Case("Pistonball, three 84x84 frames", _stacked_pistons, 256),
}


def available_cases() -> list[str]:
    """The names of the cases whose optional libraries are installed."""
    return [
        name for name, case in CASES.items() if not case.library or importlib.util.find_spec(case.library)
    ]


def measure_case(name: str, key: jax.Array, steps: int, runs: int, sweep: bool) -> Iterator[dict[str, Any]]:
    """A row for each batch size that fits.

    Args:
        name: One of `CASES`.
        key: A random key.
        steps: The steps of each timed run.
        runs: How many runs the median is taken over.
        sweep: Whether to time smaller batches too, and on an accelerator larger ones for as long as there is
            memory.
    """
    case = CASES[name]
    env = case.make()
    positions = _unless_out_of_memory(name, timing.spread_positions, env, key, case.num_envs)
    if positions is None:
        return
    num_envs = case.num_envs // _GROWTH**_SIZES_BELOW if sweep else case.num_envs
    while True:
        batch = jaxenv.Batch(env, num_envs, devices=devices_for(num_envs))
        what = f"{name}, {num_envs:,} games"
        result = _unless_out_of_memory(what, timing.measure, batch, key, steps, runs, positions=positions)
        if result is None:
            return
        yield {
            "case": name,
            "num_envs": num_envs,
            "devices": describe_devices(batch),
            "jax": jax.__version__,
            "rate": result.agent_steps_per_second if case.counts_agents else result.steps_per_second,
            **result._asdict(),
        }
        has_room = _COPIES * _GROWTH * result.memory_bytes < _device_memory()
        if num_envs >= case.num_envs and not (sweep and has_room):
            return
        num_envs *= _GROWTH


def _unless_out_of_memory(what: str, function: Callable[..., T], *args: Any, **kwargs: Any) -> T | None:
    """The function's result, or None. Another process may hold memory that the device reports as free."""
    try:
        return function(*args, **kwargs)
    except (MemoryError, ValueError, jax.errors.JaxRuntimeError) as error:
        is_out_of_memory = isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error)
        if not is_out_of_memory:
            raise
    print(f"{what}: out of memory", file=sys.stderr, flush=True)
    return None


def _device_memory() -> int:
    """In bytes, or 0 on a CPU."""
    return sum((device.memory_stats() or {}).get("bytes_limit", 0) for device in jax.local_devices())
