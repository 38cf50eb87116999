"""Times the original and jaxenv one after the other, with every system on and the original's tables.

python -m tests.oracles.nmmo_benchmark [--scale]
"""

import argparse
from statistics import median

import jax

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.options import describe_devices, use_all_cores
from jaxenv.core.sharding import devices_for
from tests.oracles.nmmo_driver import in_the_original

WORLDS, STEPS, RUNS, EPISODES = 64, 20, 9, 3
CASES = {
    "everyone kept alive": ({"immortal": True, "max_steps": 64}, {"IMMORTAL": True, "HORIZON": 64}),
    "the first 128 ticks": ({"max_steps": 128}, {"HORIZON": 128}),
    "whole episodes": ({}, {}),
}
SIDES = {128: 128, 256: 182, 512: 256, 1024: 362}  # of the map, for each number of players


def measure(worlds, **options):
    batch = jaxenv.Batch(jaxenv.make("nmmo", **options), worlds, devices=devices_for(worlds))
    result = timing.measure(batch, jax.random.key(0), STEPS, RUNS, with_reset_cost=worlds == WORLDS)
    resets = "" if result.reset_cost is None else f", resets {result.reset_cost:.1%}"
    return result.agent_steps_per_second, (
        f"{result.agent_steps_per_second:,.0f} live agent steps/s on {describe_devices(batch)}, "
        f"jax {jax.__version__}; {result.agent_steps_per_second / result.steps_per_second:.0f} alive, "
        f"{result.episodes_ended} endings, compile {result.compile_seconds:.0f} s{resets}"
    )


def beside_the_original(names):
    for name in names:
        options, fields = CASES[name]
        episodes = [in_the_original("nmmo_original", seed=seed, **fields) for seed in range(EPISODES)]
        baseline = median(each["agent_steps"] / each["seconds"] for each in episodes)
        rate, report = measure(WORLDS, **options)
        print(f"{name}: {report}; the original {baseline:,.0f}; {rate / baseline:.0f} times", flush=True)


def scale():
    for players, side in SIDES.items():
        times = players // 128
        options = {
            "npcs": players,
            "npc_attempts": 25 * times,
            "clusters": 64 * times,
            "uniforms": 256 * times,
        }
        report = measure(
            WORLDS // times, players=players, map_center=side, **options, immortal=True, max_steps=32
        )[1]
        print(f"{players} players: {report}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE")
    parser.add_argument(
        "--scale", action="store_true", help="time 128 to 1,024 players at one density instead"
    )
    args = parser.parse_args()
    use_all_cores()
    scale() if args.scale else beside_the_original(args.cases)
