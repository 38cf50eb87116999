"""Playing a list of games to their ends, in waves that fit the device and the pool."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions, keys
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.environment import Environment
from jaxenv.core.episodes import fresh_params
from jaxenv.core.levels import LevelStore
from jaxenv.core.sharding import SlotSharding, devices_for
from jaxenv.kit import jit_with_env, trees
from jaxenv.training.evaluation.checksums import checksum, leaves_in_play, results_in
from jaxenv.wrappers.level_catalog import catalog_of
from jaxenv.wrappers.opponents import Opponents

_STEPS_PER_CALL = 25
_EVALUATION_STREAM = 2**31 - 1


class Endings(NamedTuple):
    """How each game went."""

    outcome: Any  # int32[game, player], or None in a game without winners
    returns: Any  # float32[game, player]
    length: Any  # int32[game]
    metrics: Any  # the game's `info["metrics"]` as float32[game, player], if it has them
    lineup: Any  # int32[game]; the one that was played
    seated: Any  # bool[game, player]; who was not padding
    checksum: Any  # uint64[game]; equal for copies of one game
    final: Any  # the game's `final_results` as [game, player], if it has them


class _Pool(NamedTuple):
    """The games that are played while one pool is on the device."""

    games: np.ndarray  # int[game of the pool]; their places in the whole list
    levels: np.ndarray | None  # int[entry]; the data set's ids in order, or None for the game's own pool

    def entries_of(self, level_ids: np.ndarray) -> np.ndarray:
        """Where the pool holds these levels of the data set."""
        return level_ids if self.levels is None else self.levels.searchsorted(level_ids).astype(np.int32)


class _Opening(NamedTuple):
    """What is settled when the games start."""

    seated: jax.Array  # bool[env, player]
    checksum: jax.Array  # uint32[env]; of the level's contents and of who sits where


class _Progress(NamedTuple):
    """The loop's state."""

    state: BatchState
    results: dict[str, Any]  # leaves are [player, env]; from each player's last step
    checksum: jax.Array  # uint32[env]; of the states and rewards so far


def evaluation_key(seed: int) -> jax.Array:
    """A key whose games are not those with which a run of the same seed began its training."""
    return jax.random.fold_in(jax.random.key(seed), _EVALUATION_STREAM)


def data_set_size(env: Environment) -> int | None:
    """How many levels there are to go through, or None if they are endless or the game has none."""
    catalog = catalog_of(env)
    return catalog.count if catalog.has_levels and not catalog.is_endless else None


def spread_over_levels(env: Environment, length: int, key: jax.Array) -> np.ndarray:
    """`int32[length]`: whole passes over the data set, and for the rest a draw without replacement."""
    count = catalog_of(env).count
    passes, rest = divmod(length, count)
    rng = np.random.default_rng(jax.random.bits(key, (2,), jnp.uint32).tolist())
    drawn = np.sort(rng.choice(count, rest, replace=False))
    return np.concatenate([np.arange(passes * count) % count, drawn]).astype(np.int32)


def play_out(
    env: Opponents,
    lineups: np.ndarray,
    level_ids: np.ndarray,
    key: jax.Array,
    devices: Sequence[Any] | None,
    on_progress: Callable[[int], object] | None,
    *,
    most_at_once: int = 1024,
    skips_empty_teams: bool = False,
) -> Endings:
    """Play one game for each entry of `lineups`, in which every seat is handed over.

    Args:
        env: The game and its policies.
        lineups: `int[game]`; indices into `env.lineups`.
        level_ids: `int[game]`; ids in the whole data set, however small its pool is.
        key: Game `g` plays as slot `g` of a batch with this key would, whichever wave it falls in.
        devices: By default, as many as share a wave evenly.
        on_progress: It gets the number of games that have finished.
        most_at_once: The largest wave.
        skips_empty_teams: Whether a lineup that gives the first policy only padding passes to another.
    """
    lineups, level_ids = np.asarray(lineups, np.int32), np.asarray(level_ids, np.int32)
    pools = _pools(env, level_ids)
    size = _wave_size(max(len(pool.games) for pool in pools), most_at_once, devices)
    batch = Batch(env, size, auto_reset=False, devices=devices or devices_for(size))
    game_keys = np.asarray(keys.one_per_slot(key, len(lineups)))
    first_policys_seats = env.seating == 0 if skips_empty_teams else None

    order: list[int] = []  # the games that have been played
    endings = []

    def play_wave(games: np.ndarray, pool: _Pool, params: Any) -> None:
        slots = np.resize(games, size)  # spare slots repeat games, and are dropped
        entries = pool.entries_of(level_ids[slots])
        progress, opening = _start(
            batch, game_keys[slots], entries, lineups[slots], first_policys_seats, params
        )
        finished = 0
        while finished < len(games):
            progress = _play(batch, progress, params)
            done = np.asarray(progress.state.game.done)[: len(games)]
            finished = int(done.all(axis=1).sum())
            if on_progress:
                on_progress(len(order) + finished)
        endings.append(trees.index(_endings(env, progress, opening), slice(len(games))))
        order.extend(games)

    params = batch.params if pools[0].levels is None else fresh_params(env)
    for pool in pools:
        if pool.levels is not None:
            params = dataclasses.replace(params, levels=None)  # so that the device never holds two pools
            params = _with_pool(batch, params, pool.levels)
        for start in range(0, len(pool.games), size):
            play_wave(pool.games[start : start + size], pool, params)
    as_listed = np.argsort(order)
    return jax.tree.map(lambda *parts: np.concatenate(parts)[as_listed], *endings)


def _pools(env: Environment, level_ids: np.ndarray) -> list[_Pool]:
    store = env.level_store
    if store is None or store.pool_size >= store.count:
        return [_Pool(np.arange(len(level_ids)), None)]
    distinct = np.unique(level_ids)
    groups = np.array_split(distinct, -(-len(distinct) // store.pool_size))
    by_level = np.argsort(level_ids, kind="stable")
    boundaries = level_ids[by_level].searchsorted([group[0] for group in groups[1:]])
    # All pools are padded to the size of the first, so that they share their compiled code.
    padded = [np.pad(group, (0, len(groups[0]) - len(group)), mode="edge") for group in groups]
    return [_Pool(*pool) for pool in zip(np.split(by_level, boundaries), padded, strict=True)]


def _wave_size(games: int, most: int, devices: Sequence[Any] | None) -> int:
    """Waves are equal, so that they share their compiled code."""
    waves = -(-games // most)
    size = -(-games // waves)
    return size + -size % len(devices) if devices else size


def _with_pool(batch: Batch, params: Any, level_ids: np.ndarray) -> Any:
    """`params` on the batch's devices, with a pool of these levels of the game's data set."""
    store = batch.env.level_store
    assert store is not None
    part = LevelStore(len(level_ids), len(level_ids), lambda entry: store.load(int(level_ids[entry])))
    params = dataclasses.replace(params, levels=trees.strongly_typed(part.pool()))
    return SlotSharding(batch.devices).replicate(params)


def _endings(env: Environment, progress: _Progress, opening: _Opening) -> Endings:
    state = progress.state
    results = jax.tree.map(np.transpose, progress.results)
    high, low = (np.asarray(each.checksum).astype(np.uint64) for each in (opening, progress))
    final_results = getattr(env.unwrapped, "final_results", None)
    final = jax.vmap(final_results)(env.unwrap(state.game)) if final_results else {}
    endings = Endings(
        outcome=final.get("outcome", results.get("outcome")),
        returns=state.episode_return,
        length=state.game.steps,
        metrics=results.get("metrics", {}),
        lineup=state.game.lineup,
        seated=opening.seated,
        checksum=(high << np.uint64(32)) | low,
        final=final,
    )
    return jax.tree.map(np.array, endings)


@jit_with_env(static_argnums=0)
def _start(
    batch: Any, raw_keys: Any, entries: Any, lineups: Any, first_policys_seats: Any, params: Any
) -> tuple[_Progress, _Opening]:
    env, sharding = batch.env, SlotSharding(batch.devices)
    state, timestep = batch.reset(keys.typed(raw_keys), level_ids=entries, params=params)
    padding = jax.vmap(env.empty_seats)(state.game)
    seated = jnp.ones_like(state.game.done) if padding is None else ~padding
    if first_policys_seats is not None:
        lineups = jax.vmap(_lineup_with_a_seat, (0, 0, None))(lineups, seated, first_policys_seats)
    state = state.replace(game=env.with_lineup(state.game, lineups))

    of_levels = sharding.map(_level_checksums, (0, None), 0)(entries, params.levels)
    opening = _Opening(seated, jax.vmap(checksum)(jnp.asarray(env.seating)[lineups], of_levels))
    zeros = sharding.constrain(jnp.zeros(batch.num_envs, jnp.uint32), lambda _: 0)
    return _Progress(state, results_in(timestep.info), zeros), opening


def _lineup_with_a_seat(lineup: jax.Array, seated: jax.Array, seats: jax.Array) -> jax.Array:
    """Counts round the lineups in which any of `seats`, a `bool[lineup, player]`, is not padding."""
    usable = (seats & seated).any(axis=1)
    return jnp.argsort(~usable, stable=True)[lineup % jnp.maximum(usable.sum(), 1)]


def _level_checksums(entries: jax.Array, levels: Any) -> jax.Array:
    if levels is None:
        return jnp.zeros(len(entries), jnp.uint32)
    # One at a time, because a copy of its level for every slot may not fit in memory.
    return jax.lax.map(lambda entry: checksum(levels.get(entry)), entries)


@jit_with_env(static_argnums=0, donate_argnums=1)
def _play(batch: Batch, progress: _Progress, params: Any) -> _Progress:
    env = batch.env
    one_state = jax.eval_shape(lambda states: trees.index(env.unwrap(states), 0), progress.state.game)
    in_play = leaves_in_play(env.unwrapped, one_state, params)

    def with_checksum_of(before: _Progress, state: BatchState, paid: Any) -> jax.Array:
        """A slot that was finished `before` keeps its checksum, however long the others play on."""
        games = env.unwrap(state.game)
        games = games.replace(level=jnp.zeros_like(games.level))  # one level may lie under several ids
        leaves = [leaf for leaf, counts in zip(jax.tree.leaves(games), in_play, strict=True) if counts]
        chained = jax.vmap(checksum)((leaves, jax.tree.map(jnp.transpose, paid)), before.checksum)
        return jnp.where(before.state.game.done.all(axis=1), before.checksum, chained)

    def step(_: jax.Array, before: _Progress) -> _Progress:
        noop = actions.noop_action(env.action_spec, env.num_players, batch.num_envs)
        state, timestep = batch.step(before.state, noop, params=params)
        results = trees.select(
            timestep.terminated | timestep.truncated, results_in(timestep.info), before.results
        )
        return _Progress(state, results, with_checksum_of(before, state, (timestep.reward, results)))

    # The loop sees only the states after each step, and an episode's first state counts too.
    progress = progress._replace(checksum=with_checksum_of(progress, progress.state, None))
    progress = jax.lax.fori_loop(0, _STEPS_PER_CALL, step, progress)
    return progress._replace(checksum=SlotSharding(batch.devices).constrain(progress.checksum, lambda _: 0))
