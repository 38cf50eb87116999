"""Replays recorded games between the original's bots, with our rushes choosing their own actions."""

import gzip
import json
from collections import defaultdict
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxenv
from jaxenv.core.policies import StateView
from jaxenv.games.microrts import ActionType, InnerAction, Level, Unit, UnitType, make_order
from jaxenv.games.microrts.bots.rush import RushParams
from jaxenv.games.microrts.state import words

RUSHES = {
    f"{prefix}{army.name.capitalize()}Rush": RushParams(np.int32(army), np.bool_(prefix))
    for prefix in ("", "PO")
    for army in list(UnitType)[UnitType.WORKER :]
}
RUSH, PASSIVE, REPLAYED = range(3)


def replay_and_compare(path, impl="jax"):
    """Raise at the first action or position that differs. Bots that we lack have their actions replayed."""
    with gzip.open(path) as file:
        groups = defaultdict(list)
        for game in map(json.loads, file):
            groups[game["width"], game["height"], game.get("fog", False)].append(game)
    for (width, height, fog), games in groups.items():
        env = jaxenv.make("microrts", map=f"empty{width}x{height}", fog="stale" if fog else "off", impl=impl)
        _compare(env, games)


def _compare(env, games):
    params = env.params.replace(levels=jaxenv.LevelPool.of([_level(game) for game in games]))
    names = np.array([game["bots"] for game in games])
    kinds = np.where(np.isin(names, list(RUSHES)), RUSH, np.where(names == "PassiveAI", PASSIVE, REPLAYED))
    rushes = [RUSHES.get(name, RUSHES["WorkerRush"]) for name in names.ravel()]
    rushes = jax.tree.map(lambda *leaves: np.reshape(leaves, names.shape), *rushes)
    recorded = [defaultdict(list) for _ in games]
    for by_tick, game in zip(recorded, games, strict=True):
        for tick, *action in game["actions"]:
            # Mayari can order a unit twice. The engine keeps the last order, in the place of the first.
            by_tick[tick] = list({tuple(row[:3]): row for row in [*by_tick[tick], action]}.values())
    positions = [{each["tick"]: each for each in game["states"]} for game in games]

    states, memories = _start(env, np.arange(len(games)), params)
    for tick in range(max(game["ticks"] for game in games) + 1):
        replayed = np.zeros((len(games), 2, *env.map_set.shape), np.uint32)
        for index, player in np.argwhere(kinds == REPLAYED):
            _write_orders(replayed[index, player], [row for row in recorded[index][tick] if row[0] == player])
        before = jax.device_get(states)
        states, memories, orders = _tick(env, states, memories, kinds, rushes, replayed, params)
        orders = np.asarray(orders)
        for index, game in enumerate(games):
            where = f"{game['map']}, {' against '.join(game['bots'])}, tick {tick}"
            if tick in positions[index]:
                state = jax.tree.map(lambda leaf, index=index: leaf[index], before)
                _compare_position(state, positions[index][tick], where)
            if tick == game["ticks"]:
                alive = [(state.owner == player).any() for player in range(2)]
                assert game["winner"] == (-1 if alive[0] == alive[1] else alive.index(True)), where
            if tick < game["ticks"]:
                assert not before.done[index].any(), f"{where}: the game is over too soon"
                ours = _read_orders(orders[index], before.age[index]) if orders[index].any() else []
                assert ours == recorded[index][tick], (
                    f"{where}: ours {ours}, recorded {recorded[index][tick]}"
                )


@partial(jax.jit, static_argnums=0)
def _start(env, level_ids, params):
    key, rush = jax.random.key(0), env.bot("worker_rush")
    return jax.vmap(
        lambda level: (env.begin(key, level, params, True), jax.vmap(rush.init)(jax.random.split(key)))
    )(level_ids)


@partial(jax.jit, static_argnums=0)
def _tick(env, states, memories, kinds, rushes, replayed, params):
    """One rush program serves every army, because they differ only in their params."""
    key = jax.random.key(0)

    def of_game(state, memories, kinds, rushes, replayed):
        def of_seat(row):
            player, memory, kind, rush, replayed = row
            view = StateView(state, player, params)
            orders, memory = env.bot("worker_rush").act(rush, memory, key, view)
            return jnp.stack([orders, env.bot("passive").act(None, None, key, view)[0], replayed])[
                kind
            ], memory

        orders, memories = jax.lax.map(of_seat, (jnp.arange(2), memories, kinds, rushes, replayed))
        return (
            env.advance_or_freeze(key, state, InnerAction(orders, jnp.ones(2, bool)), params)[0],
            memories,
            orders,
        )

    return jax.vmap(of_game)(states, memories, kinds, rushes, replayed)


def _level(game):
    start, shape = game["states"][0], (game["height"], game["width"])
    units = [Unit(kind, x, y, player, load, hp) for kind, player, x, y, hp, load in start["units"]]
    walls = np.reshape([cell == "1" for cell in game["terrain"]], shape)
    return Level.build(game["width"], game["height"], units, walls=walls, stock=start["stock"])


def _write_orders(plane, rows):
    for position, (_, x, y, kind, a, b) in enumerate(rows):
        parameter = (b - y + 3) * 7 + a - x + 3 if kind == ActionType.ATTACK else a
        plane[y, x] = _make_order(kind, parameter, b * (kind == ActionType.PRODUCE), position)


_make_order = jax.jit(make_order)


def _read_orders(orders, age):
    """Rows of player, x, y, kind, a and b, in the order of issue."""
    rows = []
    for player, y, x in np.argwhere(orders).tolist():
        order = orders[player, y, x]
        kind, (dy, dx) = words.ACTION.get(order), np.subtract(divmod(words.TARGET.get(order), 7), 3)
        arguments = {ActionType.WAIT: (words.TICKS_LEFT.get(order), 0), ActionType.ATTACK: (x + dx, y + dy)}
        a, b = arguments.get(
            kind, (words.DIRECTION.get(order), words.PRODUCT.get(order) * (kind == ActionType.PRODUCE))
        )
        rows.append(
            ((player, words.POSITION.get(order), age[y, x]), [player, x, y, int(kind), int(a), int(b)])
        )
    return [row for _, row in sorted(rows)]


def _compare_position(state, recorded, where):
    y, x = np.nonzero(state.unit_type >= 0)
    units = np.stack(
        [state.unit_type[y, x], state.owner[y, x], x, y, state.hp[y, x], state.carried[y, x]], axis=1
    )
    assert units[np.argsort(state.age[y, x])].tolist() == recorded["units"], f"{where}: the units differ"
    assert state.stock.tolist() == recorded["stock"], f"{where}: the stocks differ"
