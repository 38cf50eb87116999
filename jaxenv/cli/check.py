"""`jaxenv check`."""

import argparse
import importlib.util
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax

import jaxenv
from jaxenv.cli.options import add_command, positive, seed
from jaxenv.core.registry import factory_of
from jaxenv.games import BUILT_IN
from jaxenv.testing import DeviceComparison, check_device
from jaxenv.wrappers.seating import CALLER

_OPTIONS_HELP = (
    "Any other --name VALUE is an option of one GAME, which is then played in place of its usual cases."
)
_LONGEST_EPISODE = 200  # of a game with the user's options, unless they say otherwise

# A small world in which players meet, fight and trade at once, and NPCs hunt them.
_CROWD = {
    "players": 32,
    "team_size": 4,
    "map": "generated:4",
    "map_center": 16,
    "map_border": 8,
    "clusters": 4,
    "uniforms": 8,
    "npcs": 32,
    "npc_hostile_from": 0.3,
    "spawn_immunity": 0,
    "start_gold": 20,
    "max_steps": 60,
}


class Case(NamedTuple):
    """One comparison of the device with the CPU."""

    title: str
    """What the report calls it."""

    env: jaxenv.Environment
    """What the device plays."""

    num_envs: int
    """The slots of its batch, unless the user chooses."""

    reference: jaxenv.Environment | None = None
    """What the CPU plays, if that is another implementation."""


def add_commands(commands: argparse._SubParsersAction) -> None:
    """Add `check` to the command's parser."""
    parser = add_command(commands, "check", check, _OPTIONS_HELP)
    parser.add_argument("games", nargs="*", metavar="GAME", help="by default every built-in one")
    parser.add_argument("--num-envs", type=positive, help="games played at once (each case has its own)")
    parser.add_argument("--steps", type=positive, help="by default enough for every slot to restart")
    parser.add_argument("--seed", type=seed, default=0, help="(%(default)s)")


def check(args: argparse.Namespace) -> None:
    """Play games on the default device and on the CPU, with bots and through restarts, and compare them."""
    if args.options and len(args.games) != 1:
        raise ValueError("Options need exactly one game")
    for name in args.games:
        factory_of(name)  # so that a misspelt name costs no minutes
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        print(
            f"No accelerator: comparing its code paths with the CPU's, both on the CPU; jax {jax.__version__}"
        )
    else:
        print(f"Comparing {device.device_kind} with the CPU; jax {jax.__version__}")

    failed = []
    for name in args.games or BUILT_IN:
        for case in cases_of(name, args.options):
            num_envs = args.num_envs or case.num_envs
            try:
                result = check_device(
                    case.env, num_envs=num_envs, steps=args.steps, seed=args.seed, reference=case.reference
                )
                verdict = _describe(result)
            except AssertionError as difference:
                verdict = f"FAILED. {difference}"
                failed.append(case.title)
            print(f"{case.title}: {verdict}", flush=True)
    if failed:
        raise SystemExit(f"jaxenv: the results differ in {'; '.join(failed)}")


def _describe(result: DeviceComparison) -> str:
    agreement = "identical" if result.exact else "alike within rounding"
    close_calls = f", with close calls on {result.close_calls} steps" if result.close_calls else ""
    return f"{agreement} through {result.episodes_ended} episode ends{close_calls}"


def cases_of(name: str, options: dict[str, Any]) -> Iterator[Case]:
    """A built-in game's usual cases, or else one case of the game with the user's `options`."""
    if name in _USUAL_CASES and not options:
        yield from _USUAL_CASES[name]()
        return
    game = jaxenv.make(name, **options)
    if "max_steps" not in options and game.max_steps > _LONGEST_EPISODE:
        game = jaxenv.make(name, **options, max_steps=_LONGEST_EPISODE)
    bot = BUILT_IN[name].bot if name in BUILT_IN else "random"
    yield Case(name, with_bots(game, bot), num_envs=16)


def with_bots(game: jaxenv.Environment, *bots: str) -> jaxenv.Environment:
    """Some slots have random players, some one bot in every seat, and some both."""
    others = game.num_players - 1
    choices = range(CALLER, len(bots))
    lineups = [(first, *[rest] * others) for first in choices for rest in choices]
    distinct = list(dict.fromkeys(lineups))  # a game for one player repeats them
    return jaxenv.Opponents(game, list(bots), lineups=distinct)


def _microrts() -> Iterator[Case]:
    game = jaxenv.make("microrts", map=["basesWorkers8x8", "basesWorkers16x16"], max_steps=700)
    league = with_bots(game, "worker_rush", "ranged_rush", "random_biased", "tactician")
    yield Case("microRTS, four bots", league, 32)
    yield Case("microRTS, CoacAI and Mayari", with_bots(game, "coac", "mayari"), 32)

    def under_fog(impl: str) -> jaxenv.Environment:
        options = {"map": "random8x8", "observation": "compact", "fog": "stale", "unit_table": 3}
        game = jaxenv.make("microrts", **options, max_steps=400, impl=impl)
        return jaxenv.SkipToDecision(with_bots(game, "po_worker_rush", "po_light_rush"), max_ticks=4)

    if importlib.util.find_spec("warp"):
        title = "microRTS, fog and skipping, Warp against plain JAX"
        yield Case(title, under_fog("warp"), 32, reference=under_fog("jax"))
    else:
        yield Case("microRTS, fog and skipping", under_fog("jax"), 32)


def _drive() -> Iterator[Case]:
    game = jaxenv.make("drive", scenes="generated:8", goal_behavior="new_goal")
    yield Case("Drive", with_bots(game, "scripted"), 8)


def _nmmo() -> Iterator[Case]:
    yield Case("Neural MMO", with_bots(jaxenv.make("nmmo", **_CROWD), "mixture_team"), 8)


def _pistonball() -> Iterator[Case]:
    game = jaxenv.make("pistonball", observation="blue", size=(32, 32))
    yield Case("Pistonball", with_bots(game, "scripted"), 16)


def _sc2() -> Iterator[Case]:
    for name in ("DefeatRoaches", "BuildMarines", "MarinesVsSwarm"):
        yield Case(name, with_bots(jaxenv.make("sc2", map=name, max_steps=200), "scripted"), 8)


_USUAL_CASES = {"drive": _drive, "microrts": _microrts, "nmmo": _nmmo, "pistonball": _pistonball, "sc2": _sc2}
