"""Plays a trained run against any bot of the original microRTS, in the original engine.

That is for the bots which search against a clock, and so cannot be copied. It needs Java 8 or later, and:

    pip install gym==0.26.2 JPype1
    pip install --no-deps --ignore-requires-python gym-microrts==0.6.0

    python examples/play_in_java.py RUN --opponent naiveMCTSAI droplet --games 20
"""

import argparse
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gym_microrts
import jax
import jpype
import numpy as np
from gym_microrts import microrts_ai
from gym_microrts.envs.vec_env import MicroRTSGridModeVecEnv

import jaxenv
from jaxenv import training
from jaxenv.games.microrts import MicroRTSState, state_from_engine

ENGINE_FOLDER = Path(gym_microrts.__path__[0], "microrts")


class Games(NamedTuple):
    """How each game ended. The arrays are `[game]`."""

    outcome: np.ndarray  # +1 if the policy won, -1 if it lost, and 0 for a draw
    length: np.ndarray  # in ticks


def position_of(client: Any) -> dict[str, Any]:
    """One game of the engine, as its JSON."""
    text = jpype.JClass("java.io.StringWriter")()
    client.gs.toJSON(text)
    return dict(json.loads(str(text)))


def play_tick(client: Any, seat: int, state: MicroRTSState, action: np.ndarray) -> bool:
    """Issues the policy's orders and the bot's, player 0's first. It returns whether the game is over."""
    y, x = np.nonzero(state.idle & (state.owner == seat))
    rows = np.column_stack([y * state.size[0] + x, action[y, x]]).tolist()
    orders = {
        seat: client.ai1.getAction(seat, client.gs, jpype.JInt[:, :](rows)),
        1 - seat: client.ai2.getAction(1 - seat, client.gs),
    }
    for player in range(2):
        client.gs.issueSafe(orders[player])
    return bool(client.gs.cycle())


def play(
    policy: training.TrainedPolicy, bot: Callable[..., Any], map_file: Path, games: int, seed: int
) -> Games:
    """Plays `games` at once, in alternate seats. The engine has the rules, and jaxenv only observes."""
    env: Any = policy.env
    engine = MicroRTSGridModeVecEnv(
        0, games, ai2s=[bot] * games, map_paths=[os.path.relpath(map_file, ENGINE_FOLDER)]
    )
    engine.reset()
    clients = list(engine.vec_client.clients)
    seats = np.arange(games, dtype=np.int32) % 2

    @jax.jit
    def act(weights: Any, memory: Any, key: jax.Array, states: MicroRTSState) -> Any:
        def of_game(memory: Any, key: jax.Array, state: MicroRTSState, seat: jax.Array) -> Any:
            return policy.act(weights, memory, key, jaxenv.StateView(state, seat, env.params))

        return jax.vmap(of_game)(memory, jax.random.split(key, games), states, seats)

    key = jax.random.key(seed)
    memory = jax.vmap(policy.init)(jax.random.split(key, games))
    states = [state_from_engine(env, position_of(client)) for client in clients]
    running = list(range(games))
    for tick in range(env.max_steps):
        stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *states)
        action, memory = act(policy.params, memory, jax.random.fold_in(key, tick), stacked)
        action = np.asarray(action)
        running = [
            game for game in running if not play_tick(clients[game], game % 2, states[game], action[game])
        ]
        if not running:
            break
        for game in running:
            states[game] = state_from_engine(env, position_of(clients[game]))

    winner = np.array([client.gs.winner() for client in clients])
    outcome = np.select([winner == seats, winner == 1 - seats], [1, -1])
    return Games(outcome, np.array([client.gs.getTime() for client in clients]))


def main() -> None:
    """Print the record against each opponent."""
    bots = {bot.__name__: bot for bot in vars(microrts_ai).values() if callable(bot)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", help="a run's folder, or one of its checkpoints")
    parser.add_argument(
        "--opponent", nargs="+", choices=bots, required=True, metavar="BOT", help=", ".join(bots)
    )
    parser.add_argument(
        "--map", default="maps/16x16/basesWorkers16x16A.xml", help="a file, or a path in the engine's folder"
    )
    parser.add_argument("--games", type=int, default=20, help="half in each seat (%(default)s)")
    parser.add_argument("--max-steps", type=int, default=4000, help="ticks until a draw (%(default)s)")
    parser.add_argument(
        "--greedy", action="store_true", help="take the likeliest action in place of a sample"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the policy; the bots cannot be seeded")
    args = parser.parse_args()
    if args.games < 2 or args.games % 2:
        parser.error("--games must be even, so that both seats are played equally often")

    map_file = Path(args.map).resolve() if Path(args.map).is_file() else ENGINE_FOLDER / args.map
    game = jaxenv.make("microrts", map=map_file, max_steps=args.max_steps)
    policy = training.load_policy(args.run, game)
    only_reshapes_reward = (
        isinstance(policy.wrapped, jaxenv.wrappers.RewardWrapper) and policy.wrapped.env is policy.env
    )
    if policy.wrapped is not None and not only_reshapes_reward:
        parser.error("this run sees or acts through wrappers, which the engine does not have")
    for name in args.opponent:
        outcome, length = play(
            policy.greedy() if args.greedy else policy, bots[name], map_file, args.games, args.seed
        )
        wins, draws, losses = (int(np.sum(outcome == each)) for each in (1, 0, -1))
        print(
            f"{name}: won {wins}, drew {draws} and lost {losses}; {length.mean():.0f} ticks a game",
            flush=True,
        )


if __name__ == "__main__":
    main()
