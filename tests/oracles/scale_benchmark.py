"""Times each game at a usual size, and at ten times the batch, the map or the players.

python -m tests.oracles.scale_benchmark [GAME ...]
"""

import sys

import jax

import jaxenv
from jaxenv.cli import timing
from jaxenv.cli.options import use_all_cores
from jaxenv.core.sharding import devices_for

ALIVE = {"immortal": True, "max_steps": 32}
CROWD = {
    "players": 1280,
    "npcs": 1280,
    "map_center": 404,
    "npc_attempts": 250,
    "clusters": 640,
    "uniforms": 2560,
}
# The batch sizes at which each set-up is timed.
SETUPS = {
    "microrts": [
        ((1024, 10240), {"observation": "compact"}),
        ((1024,), {"observation": "compact", "map": "random64x64"}),
    ],
    "drive": [((1024, 10240), {}), ((1024,), {"scenes": "generated:1280"})],
    "nmmo": [((64, 640), ALIVE), ((6,), {**ALIVE, **CROWD})],
    "sc2": [((1024, 10240), {}), ((1024,), {"screen": 101})],
    "pistonball": [
        ((1024, 10240), {"observation": "vector"}),
        ((1024,), {"observation": "vector", "n_pistons": 200}),
    ],
}

if __name__ == "__main__":
    use_all_cores()
    for name in sys.argv[1:] or SETUPS:
        for sizes, options in SETUPS[name]:
            env, key = jaxenv.make(name, **options), jax.random.key(0)
            positions = timing.spread_positions(env, key, sizes[0])
            for size in sizes:
                batch = jaxenv.Batch(env, size, devices=devices_for(size))
                result = timing.measure(batch, key, 4, 5, positions=positions)
                print(
                    f"{name} {options}, {size:,} games: {result.steps_per_second:,.0f} game steps/s, "
                    f"{result.agent_steps_per_second:,.0f} agent steps/s, "
                    f"{result.memory_bytes / 2**20:,.0f} MiB",
                    flush=True,
                )
