"""Replays recorded games between the original's bots, with ours choosing their own actions."""

import gzip
import json
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.games.microrts import ActionType, InnerAction, Level, Unit, make_order
from jaxenv.games.microrts.state import words

RUSHES = {
    f"{theirs}{army}Rush": f"{ours}{army.lower()}_rush"
    for theirs, ours in (("", ""), ("PO", "po_"))
    for army in ("Worker", "Light", "Heavy", "Ranged")
}
SIMPLE_BOTS = {"PassiveAI": "passive", **RUSHES}
COMPETITION_BOTS = {"CoacAI": "coac", "Mayari": "mayari"}

_SMALL = 16  # maps up to this size share one padded board, and so one program; so do all larger ones
_BLOCK = 100  # ticks between two recorded positions
_TICK, _GAME, _PLAYER, _X, _Y, _KIND, _A, _B = range(8)  # the columns of a table of actions


class Seats(NamedTuple):
    """Where one program plays. Rushes share theirs, and differ in their params."""

    game: np.ndarray
    player: np.ndarray
    params: object


def read_games(path):
    with gzip.open(path) as file:
        return list(map(json.loads, file))


def of_one_kind(games, *, small, fog):
    """Those of `games` that can share a program. The test is skipped if there are none."""
    of_that_size = [game for game in games if (max(game["width"], game["height"]) <= _SMALL) == small]
    return [game for game in of_that_size if game.get("fog", False) == fog] or pytest.skip(
        "none was recorded"
    )


def replay_and_compare(games, bots, **options):
    """Raise at the first action or position that differs.

    Args:
        games: As recorded. Their maps are padded to one board, so that they share one program.
        bots: Our names of the original's bots that are to choose. The others have their actions replayed.
        options: Of the game.
    """
    board = np.max([(game["width"], game["height"]) for game in games], axis=0).tolist()
    env = jaxenv.make("microrts", map="empty{}x{}".format(*board), max_steps=10**6, **options)
    params = env.params.replace(levels=jaxenv.LevelPool.of([_level(game).padded(*board) for game in games]))
    policies, seats = _seating(env, games, bots)
    recorded, draws = _table(games, _recorded_actions), _table(games, lambda game: game.get("draws", []), 7)
    last_tick = np.array([game["ticks"] for game in games])

    states, memories = _start(env, policies, seats, np.arange(len(games)), params)
    for start in range(0, last_tick.max(), _BLOCK):
        expected = _in_block(recorded, start)
        shape = (_BLOCK, len(games), 2, *env.map_set.shape)
        inputs = _as_orders(expected, shape), _as_directions(_in_block(draws, start), shape)
        is_running = start + np.arange(_BLOCK)[:, None] < last_tick
        (states, memories), played = _play(
            env, policies, seats, states, memories, *inputs, is_running, params
        )
        _compare_actions(games, start, _as_table(*jax.device_get(played)), expected)
        on_host = jax.device_get(states)
        for index in np.flatnonzero(start < last_tick):
            state = jax.tree.map(lambda leaf, index=index: leaf[index], on_host)
            _compare_position(games[index], min(start + _BLOCK, last_tick[index]), state)


def _level(game):
    start, shape = game["states"][0], (game["height"], game["width"])
    units = [Unit(kind, x, y, player, load, hp) for kind, player, x, y, hp, load in start["units"]]
    walls = np.reshape([cell == "1" for cell in game["terrain"]], shape)
    return Level.build(game["width"], game["height"], units, walls=walls, stock=start["stock"])


def _seating(env, games, bots):
    """One policy of each family, and its Seats."""
    families = {}
    for (index, player), name in np.ndenumerate([game["bots"] for game in games]):
        if name in bots:
            policy = env.bot(bots[name])
            families.setdefault(policy.family or policy, (policy, []))[1].append(
                Seats(index, player, policy.params)
            )
    assert families, "none of the bots plays in these games"
    policies, rows = zip(*families.values(), strict=True)
    return policies, [jax.tree.map(lambda *leaves: np.stack(leaves), *each) for each in rows]


def _recorded_actions(game):
    """Mayari can order a unit twice. The engine keeps the last order, in the place of the first."""
    return list({tuple(row[:4]): row for row in game["actions"]}.values())


def _table(games, rows_of, columns=8):
    """All games' rows, with the game's index after the tick, sorted by tick and otherwise as recorded."""
    tables = [np.array(rows_of(game), np.int32).reshape(-1, columns - 1) for game in games]
    table = np.concatenate([np.insert(each, _GAME, index, axis=1) for index, each in enumerate(tables)])
    return table[np.argsort(table[:, _TICK], kind="stable")]


def _in_block(table, start):
    rows = table[slice(*np.searchsorted(table[:, _TICK], [start, start + _BLOCK]))].copy()
    rows[:, _TICK] -= start
    return rows


def _as_orders(table, shape):
    tick, game, player, x, y, kind, a, b = table.T
    parameter = np.where(kind == ActionType.ATTACK, (b - y + 3) * 7 + a - x + 3, a)
    one_list = np.ravel_multi_index((tick, game, player), shape[:3])
    position = np.arange(len(table)) - np.searchsorted(one_list, one_list)
    arguments = np.zeros((4, 2 ** len(table).bit_length()), np.int32)  # few lengths, and so few programs
    arguments[:, : len(table)] = kind, parameter, b * (kind == ActionType.PRODUCE), position
    orders = np.zeros(shape, np.uint32)
    orders[tick, game, player, y, x] = np.asarray(jax.jit(make_order)(*arguments))[: len(table)]
    return orders


def _as_directions(draws, shape):
    tick, game, player, x, y, kind, direction = draws.T
    directions = np.full((*shape[:3], 2, *shape[3:]), -1, np.int8)
    directions[tick, game, player, kind, y, x] = direction
    return directions


def _as_table(orders, age):
    tick, game, player, y, x = np.nonzero(orders)
    order = orders[tick, game, player, y, x]
    kind = words.ACTION.get(order)
    dy, dx = np.subtract(np.divmod(words.TARGET.get(order), 7), 3)
    attacks = kind == ActionType.ATTACK
    a = np.select(
        [kind == ActionType.WAIT, attacks], [words.TICKS_LEFT.get(order), x + dx], words.DIRECTION.get(order)
    )
    b = np.select([kind == ActionType.PRODUCE, attacks], [words.PRODUCT.get(order), y + dy])
    as_issued = np.lexsort((age[tick, game, y, x], words.POSITION.get(order), player, game, tick))
    return np.stack([tick, game, player, x, y, kind, a, b], axis=1)[as_issued]


@partial(jax.jit, static_argnums=(0, 1))
def _start(env, policies, seats, level_ids, params):
    key = jax.random.key(0)
    states = jax.vmap(lambda level: env.begin(key, level, params, True))(level_ids)
    keys = [jax.random.split(key, len(each.game)) for each in seats]
    return states, [jax.vmap(policy.init)(each) for policy, each in zip(policies, keys, strict=True)]


@partial(jax.jit, static_argnums=(0, 1))
def _play(env, policies, seats, states, memories, replayed, directions, is_running, params):
    key = jax.random.key(0)

    def tick(carry, inputs):
        states, memories = carry
        orders, directions, is_running = inputs
        # A bot would go on thinking about a game that is over.
        shown = states.replace(units=states.units * is_running[:, None, None])
        next_memories = []
        for policy, (game, player, weights), memory in zip(policies, seats, memories, strict=True):
            view = jaxenv.StateView(jax.tree.map(lambda leaf, game=game: leaf[game], shown), player, None)
            weights = directions[game, player] if weights is None else weights
            chosen, memory = jax.vmap(policy.act, in_axes=(0, 0, None, 0))(weights, memory, key, view)
            orders = orders.at[game, player].set(chosen)
            next_memories.append(memory)

        def advance(state, orders, is_running):
            after, _ = env.advance_or_freeze(key, state, InnerAction(orders, jnp.ones(2, bool)), params)
            return jaxenv.kit.trees.select(is_running, after, state)

        return (jax.vmap(advance)(states, orders, is_running), next_memories), (orders, states.age)

    return jax.lax.scan(tick, (states, memories), (replayed, directions, is_running))


def _name(game, tick):
    return f"{game['map']}, {' against '.join(game['bots'])}, tick {tick}"


def _compare_actions(games, start, ours, recorded):
    if np.array_equal(ours, recorded):
        return
    for tick, index in np.unique(np.concatenate([ours, recorded])[:, :_PLAYER], axis=0):
        lists = [
            each[(each[:, :_PLAYER] == (tick, index)).all(axis=1), _PLAYER:].tolist()
            for each in (ours, recorded)
        ]
        assert lists[0] == lists[1], (
            f"{_name(games[index], start + tick)}: ours {lists[0]}, recorded {lists[1]}"
        )


def _compare_position(game, tick, state):
    recorded = next((each for each in game["states"] if each["tick"] == tick), None)
    if recorded is None and tick < game["ticks"]:  # some recordings have only the first position and the last
        return
    y, x = np.nonzero(state.unit_type >= 0)
    units = np.stack(
        [state.unit_type[y, x], state.owner[y, x], x, y, state.hp[y, x], state.carried[y, x]], axis=1
    )
    assert state.time == tick, f"{_name(game, tick)}: the game is over too soon"
    assert units[np.argsort(state.age[y, x])].tolist() == recorded["units"], (
        f"{_name(game, tick)}: the units differ"
    )
    assert state.stock.tolist() == recorded["stock"], f"{_name(game, tick)}: the stocks differ"
    if tick == game["ticks"]:
        alive = [(state.owner == player).any() for player in range(2)]
        assert game["winner"] == (-1 if alive[0] == alive[1] else alive.index(True)), _name(game, tick)
