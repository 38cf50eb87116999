"""Replays a recording of the original microRTS, and compares every tick."""

import json
from functools import partial

import jax
import numpy as np

import jaxenv
from jaxenv.compat.microrts import MicroRTSGridModeVecEnv
from jaxenv.games import microrts
from jaxenv.games.microrts import ActionType
from jaxenv.games.microrts.observation.planes import GROUP_SIZES
from jaxenv.games.microrts.rules import fog
from jaxenv.games.microrts.state import geometry, words

_STEPS_PER_CALL = 100
_SHARED_SIZE = (16, 16)
_SHARED_POOL_SIZE = 128


def can_share_code(path):
    """Whether the recording is of one game at a time, which fits the shared board and the shared pool."""
    with np.load(path) as trace:
        meta = json.loads(str(trace["meta"]))
        fits_board = np.less_equal((meta["width"], meta["height"]), _SHARED_SIZE).all()
        fits_pool = "done" in trace and trace["done"][:, 0].sum() < _SHARED_POOL_SIZE
    return meta["games"] == 1 and fits_board and fits_pool


def replay_with_shared_code(path):
    replay_and_compare(path, _SHARED_SIZE, _SHARED_POOL_SIZE)


def replay_and_compare(path, pad_to=None, pool_size=None):
    """Raise at the first difference.

    Args:
        path: The recording.
        pad_to: A (width, height) to which the maps are padded.
        pool_size: For one game at a time, a pool of this size that holds the maps in their order of play.
    """
    with np.load(path) as file:
        trace = dict(file)
    meta = json.loads(str(trace["meta"]))
    settings, games = meta["env"], meta["games"]
    self_play = settings["num_selfplay_envs"] // 2
    assert self_play in (0, games), "a recording holds games of one kind"
    # The (player, game) of each recorded row. In a game against a bot only player 0 has one.
    rows = np.array([(player, game) for game in range(games) for player in range(2 if self_play else 1)]).T

    size = pad_to or (meta["width"], meta["height"])
    levels = [microrts.parse_map(str(text)).padded(*size) for text in trace["maps"]]
    first_maps = np.broadcast_to(settings["map_paths"], rows.shape[1])[rows[0] == 0]
    cycle = settings.get("cycle_maps")
    sampler = jaxenv.samplers.Cyclic(cycle) if cycle else jaxenv.samplers.Fixed()
    if pool_size:
        # The sampler deals from the start of the pool, so the first map goes last.
        later_maps = np.resize(cycle or first_maps, pool_size - 1)
        levels = [levels[index] for index in (*later_maps, *first_maps)]
        first_maps = np.array([pool_size - 1])
        sampler = jaxenv.samplers.Cyclic()

    rules = {
        "fog": "stale" if settings["partial_obs"] else "off",
        "unit_table": settings.get("unit_table", 1),
    }
    # All the rest goes through params, so that recordings of one size share their compiled code.
    env = jaxenv.make("microrts", map=microrts.Level.build(*size, []), **rules)
    params = env.params.replace(
        levels=jaxenv.LevelPool.of(levels),
        max_steps=2**31 - 1 if "orders" in trace else settings["max_steps"],
        reward_weight=settings["reward_weight"],
        cancel_contested=not self_play,
    )
    batch = jaxenv.Batch(env, games, sampler=sampler, auto_reset="orders" not in trace)

    start = batch.reset(jax.random.key(0), level_ids=first_maps, params=params)
    actions = (_order_lists if "orders" in trace else _grid_actions)(trace, meta, env.map_set.shape)
    game, ts = _play(batch, start, list(actions), params)

    _assert_equal("time", game.time, trace["time"])
    _assert_equal("stock", game.stock, trace["resources"])
    _assert_equal("unit count", (game.unit_type >= 0).sum(axis=(2, 3)), trace["unit_count"])
    ticks = np.repeat(np.arange(meta["steps"] + 1), trace["unit_count"].sum(axis=1))
    _assert_equal("units", _unit_lists(env.table, game), trace["units"], ticks)
    if "orders" not in trace:  # order lists go straight to the engine, which has no observations or rewards
        _compare_timesteps(env, game, ts, trace, meta, rows)


def _play(batch, start, actions, params):
    """The games and the TimeSteps, with the start as their first entry."""
    state, ts = start
    history = [jax.tree.map(lambda leaf: np.asarray(leaf)[None], (state.game, ts))]
    # The last call is filled up, so that recordings of any length share one program.
    filled = actions + actions[-1:] * (-len(actions) % _STEPS_PER_CALL)
    for first in range(0, len(filled), _STEPS_PER_CALL):
        part = jax.tree.map(lambda *leaves: np.stack(leaves), *filled[first : first + _STEPS_PER_CALL])
        state, steps = _scan(batch, state, part, params)
        history.append(steps)
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(actions) + 1], *history)


@partial(jax.jit, static_argnums=0)
def _scan(batch, state, actions, params):
    def step(state, action):
        state, ts = batch.step(state, action, params=params)
        return state, (state.game, ts)

    return jax.lax.scan(step, state, actions)


def _compare_timesteps(env, game, ts, trace, meta, rows):
    height, width = meta["height"], meta["width"]

    def recorded_rows(leaf):
        return leaf[:, rows[0], rows[1]]

    _assert_equal("done", recorded_rows(ts.done)[1:], trace["done"])
    _assert_equal("raw rewards", recorded_rows(ts.info["raw_rewards"])[1:], trace["raw_rewards"])
    _assert_equal("termination", recorded_rows(ts.terminated)[1:], trace["raw_rewards"][..., 0] != 0)
    _assert_equal("invalid actions", ts.info["invalid_action"], np.zeros_like(ts.done))
    # The recorded reward is float64, and ours the float32 sum of the same six products.
    np.testing.assert_allclose(recorded_rows(ts.reward)[1:], trace["reward"], rtol=1e-6, atol=1e-6)

    if env.fog == "stale":
        visibility = recorded_rows(_engine_visibility(env.table, game.stale_view))[..., :height, :width]
        _assert_equal("visibility", visibility[:, :, : trace["visibility"].shape[2]], trace["visibility"])
    _assert_equal("obs", recorded_rows(ts.obs)[:, :, :height, :width], _planes(trace, env.fog == "stale"))
    mask = np.unpackbits(trace["mask"], axis=-1, count=78).reshape(
        *trace["mask"].shape[:2], height, width, 78
    )
    _assert_equal("mask", recorded_rows(ts.action_mask)[:, :, :height, :width], mask)
    assert recorded_rows(ts.action_mask).sum() == mask.sum(), "the padding has actions"


def _grid_actions(trace, meta, shape):
    """Each step's action. Cells without an idle unit hold rubbish, which must never be read."""
    rubbish = np.random.default_rng(0).integers(-9, 99, (2, meta["games"], *shape, 7), np.int32)
    for step in range(meta["steps"]):
        rows = trace["actions"][trace["actions"][:, 0] == step]
        action = rubbish.copy()
        action[rows[:, 2], rows[:, 1], *np.divmod(rows[:, 3], meta["width"])] = rows[:, 4:]
        yield action


def _order_lists(trace, meta, shape):
    step, game, player, x, y, *order = trace["orders"].T
    orders = np.zeros((meta["steps"], 2, meta["games"], *shape), np.uint32)
    orders[step, player, game, y, x] = microrts.make_order(*order)
    return [microrts.InnerAction(each, np.ones((2, meta["games"]), bool)) for each in orders]


def _unit_lists(table, game):
    """The recording's table of units: by tick, then game, then age."""
    tick, slot, y, x = np.nonzero(game.unit_type >= 0)
    by_age = np.lexsort((game.age[tick, slot, y, x], slot, tick))
    at = tick, slot, y, x = tuple(axis[by_age] for axis in (tick, slot, y, x))
    order, action, unit_type = game.orders[at], game.action_type[at], game.unit_type[at]
    finish = game.time[tick, slot] + game.ticks_left[at]
    issue = finish - np.asarray(table.duration(unit_type, action, words.PRODUCT.get(order)))
    # A wait's length is not stored, so its start is the last tick on which the cell had no order.
    last_idle = np.maximum.accumulate((game.orders == 0) * np.arange(len(game.time))[:, None, None, None])
    issue = np.where(action == ActionType.WAIT, game.time[last_idle[at], slot], issue)
    dx, dy = map(np.asarray, geometry.offset_of(order))
    is_attack = action == ActionType.ATTACK
    running = [
        action,
        np.where(is_attack | (action == ActionType.WAIT), -1, words.DIRECTION.get(order)),
        np.where(action == ActionType.PRODUCE, words.PRODUCT.get(order), -1),
        np.where(is_attack, x + dx, -1),
        np.where(is_attack, y + dy, -1),
        issue,
        finish,
    ]
    columns = [
        unit_type,
        game.owner[at],
        x,
        y,
        game.hp[at],
        game.carried[at],
        *np.where(order == 0, -1, running),
    ]
    return np.stack(columns, axis=1)


def _engine_visibility(table, views):
    """`[tick, player, game, 2, H, W]`: what the own and the enemy units of each stale view see."""

    def of_view(view):
        shown, owner = fog.read_view(view)[0], words.OWNER.get(view.units)
        player = geometry.players_before(owner)
        lookouts = jax.numpy.stack([shown & (owner == side) for side in (player, 1 - player)], axis=1)
        return fog.sight_discs(table, view.units, lookouts)

    return np.asarray(jax.jit(jax.vmap(jax.vmap(of_view, out_axes=1)))(views))


def _assert_equal(name, ours, recorded, ticks=None):
    assert ours.shape == recorded.shape, f"{name}: shape {ours.shape}, recorded {recorded.shape}"
    differences = np.argwhere(ours != recorded)
    if len(differences):
        first = differences[0]
        where = tuple(first[:-1]) or first[0]
        tick = first[0] if ticks is None else ticks[first[0]]
        raise AssertionError(
            f"{name} at index {tick}, entry {first}: {ours[where]}, recorded {recorded[where]}"
        )


def replay_through_drop_in(path, folder):
    """Replay a self-play recording as a MicroRTS-Py script would, with its maps written to `folder`."""
    with np.load(path) as file:
        trace = dict(file)
    meta = json.loads(str(trace["meta"]))
    files = [folder / f"{index}.xml" for index in range(len(trace["maps"]))]
    for file, text in zip(files, trace["maps"], strict=True):
        file.write_text(str(text))
    settings = {name: value for name, value in meta["env"].items() if name != "unit_table"}
    settings |= {
        name: [str(files[index]) for index in settings.get(name) or []]
        for name in ("map_paths", "cycle_maps")
    }
    env = MicroRTSGridModeVecEnv(**{"num_bot_envs": 0, **settings})

    obs, masks, results = [env.reset()], [env.get_action_mask()], []
    for action in _grid_actions(trace, meta, (env.height, env.width)):
        step_obs, reward, done, infos = env.step(action.swapaxes(0, 1).reshape(env.num_envs, -1))
        obs.append(step_obs)
        masks.append(env.get_action_mask())
        results.append((reward, done, [info["raw_rewards"] for info in infos]))
    for name, ours in zip(("reward", "done", "raw_rewards"), zip(*results, strict=True), strict=True):
        _assert_equal(name, np.array(ours), trace[name])
    _assert_equal("obs", np.array(obs, np.uint8), _planes(trace, settings["partial_obs"]))
    _assert_equal("mask", np.array(masks, np.uint8), np.unpackbits(trace["mask"], axis=-1, count=78))


def _planes(trace, fog):
    planes = [
        np.eye(size, dtype=np.uint8)[trace["obs"][:, :, group]] for group, size in enumerate(GROUP_SIZES)
    ]
    return np.concatenate(planes + [np.ones_like(planes[-1])] * fog, axis=-1)
