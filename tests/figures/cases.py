"""The rows of the tables in docs/performance.md."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import jaxenv
from jaxenv.cli.suite import CASES, Case
from tests.figures import originals


class Original(NamedTuple):
    """What a row is compared with. It is timed here, or else its `rate` comes from `source`."""

    measure: Callable[[], float] | None = None
    rate: float | None = None
    source: str = "Timed here"


class Row(NamedTuple):
    case: Case
    original: str | None = None  # a key of ORIGINALS
    is_plotted: bool = False  # at smaller batches too
    with_reset_cost: bool = False
    with_larger_batch: bool = False  # of ten times the games


def waymo_scenes():
    """The five scenes on which PufferDrive was timed. Their licence keeps them out of the repository."""
    folder = Path(os.environ["JAXENV_REFERENCE"], "drive", "scenes")
    return [folder / f"womd_{number}.bin" for number in (4, 222, 325, 402, 407)]


def _case(title, game, num_envs, **options):
    return Case(title, partial(jaxenv.make, game, **options), num_envs, game in ("drive", "nmmo"))


def _on_waymo(title, **options):
    return Case(title, lambda: jaxenv.make("drive", scenes=waymo_scenes(), **options), 1024, True)


ORIGINALS = {
    "shared_memory": Original(partial(originals.microrts, "shared_memory", 256, 1024)),
    "standard": Original(partial(originals.microrts, "standard", 256)),
    "worker_rush": Original(partial(originals.microrts, "workerRushAI", 128)),
    "coac": Original(partial(originals.microrts, "coacAI", 128)),
    "mayari": Original(partial(originals.microrts, "mayari", 128)),
    "pufferdrive": Original(rate=150_000, source="Another machine"),
    "nmmo": Original(originals.nmmo),
    "nmmo_alive": Original(partial(originals.nmmo, IMMORTAL=True, HORIZON=64)),
    "pysc2": Original(rate=250, source="Published"),
    "pistonball": Original(originals.pistonball),
}

SPEED = {
    "microrts": Row(CASES["microrts"], "shared_memory", is_plotted=True),
    "microrts_compact": Row(
        CASES["microrts_compact"],
        "shared_memory",
        is_plotted=True,
        with_reset_cost=True,
        with_larger_batch=True,
    ),
    "microrts_rush": Row(CASES["microrts_rush"], "worker_rush"),
    "microrts_warp": Row(CASES["microrts_warp"], "worker_rush"),
    "microrts_coac": Row(CASES["microrts_coac"], "coac"),
    "microrts_mayari": Row(CASES["microrts_mayari"], "mayari"),
    "drive": Row(CASES["drive"], is_plotted=True, with_reset_cost=True, with_larger_batch=True),
    "waymo": Row(_on_waymo("Drive, five Waymo scenes")),
    "waymo_original": Row(
        _on_waymo("Drive, those scenes under PufferDrive's rules", rules="original"), "pufferdrive"
    ),
    "nmmo": Row(CASES["nmmo"], "nmmo", is_plotted=True, with_reset_cost=True, with_larger_batch=True),
    "nmmo_alive": Row(CASES["nmmo_alive"], "nmmo_alive"),
    "sc2_beacon": Row(CASES["sc2_beacon"], is_plotted=True, with_larger_batch=True),
    "sc2_shards": Row(
        _case("CollectMineralShards", "sc2", 1024, map="CollectMineralShards", screen=64), "pysc2"
    ),
    "sc2_roaches": Row(CASES["sc2_roaches"]),
    "sc2_minerals": Row(_case("CollectMineralsAndGas", "sc2", 1024, map="CollectMineralsAndGas")),
    "sc2_marines": Row(_case("BuildMarines", "sc2", 1024, map="BuildMarines")),
    "pistonball": Row(CASES["pistonball"], "pistonball", is_plotted=True),
    "pistonball_vector": Row(
        _case("Pistonball, vectors", "pistonball", 1024, observation="vector"),
        with_reset_cost=True,
        with_larger_batch=True,
    ),
}

DROP_IN_GAMES = 128

# Ten times the players, at the usual density.
_CROWD = {
    "players": 1280,
    "npcs": 1280,
    "map_center": 404,
    "npc_attempts": 250,
    "clusters": 640,
    "uniforms": 2560,
}

# By the row of SPEED that each enlarges.
LARGER_GAMES = {
    "microrts_compact": _case(
        "A 64x64 map, with 16 times the cells", "microrts", 1024, observation="compact", map="random64x64"
    ),
    "drive": _case("Ten times the scenes", "drive", 1024, scenes="generated:1280"),
    "nmmo_alive": _case("Ten times the players", "nmmo", 6, immortal=True, max_steps=64, **_CROWD),
    "sc2_beacon": _case("Ten times the pixels", "sc2", 1024, screen=101),
    "pistonball_vector": _case(
        "Ten times the pistons", "pistonball", 1024, observation="vector", n_pistons=200
    ),
}

DATA_SET_SIZES = (100, 1000)

RECIPES = ("quick_start", "microrts_8x8", "drive", "pistonball")
