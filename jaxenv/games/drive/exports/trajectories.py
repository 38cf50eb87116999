"""Playing a scene, and giving what everybody did in the file's own coordinates and ids, beside the log."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import Batch, BatchState, Environment, LevelPool, Opponents, Policy
from jaxenv.games.drive.config.vocabulary import Role
from jaxenv.games.drive.env import Drive
from jaxenv.games.drive.levels.level import Level
from jaxenv.games.drive.levels.tracks import filled_in
from jaxenv.games.drive.state import DriveParams, DriveState
from jaxenv.kit import jit_with_env, require_int, trees


class Trajectories(NamedTuple):
    """Some rollouts of one scene, as NumPy arrays. Step 0 is the log's sample `init_steps`."""

    scenario_id: str
    """The data set's name for the scene."""

    object_id: np.ndarray
    """`int32[object]`. The file's ids. The players come first, in their seats' order."""

    controlled: np.ndarray
    """`bool[object]`. It is a player."""

    position: np.ndarray
    """`float64[rollout, step, object, 3]`. The game is flat, so a player keeps the z at which it started."""

    heading: np.ndarray
    """`float32[rollout, step, object]`. From -π to π."""

    present: np.ndarray
    """`bool[rollout, step, object]`. It is in the scene and no ghost, and the episode is not over yet."""

    logged_position: np.ndarray
    """`float64[step, object, 3]`. Gaps are filled in, and a log holds still before and after its samples."""

    logged_heading: np.ndarray
    """`float32[step, object]`."""

    logged_valid: np.ndarray
    """`bool[step, object]`. The file has this sample."""

    def displacement_errors(self) -> np.ndarray:
        """`float64[rollout, step, object]`: the metres from the log in x and y, or NaN if there is none."""
        distance = np.linalg.norm(self.position[..., :2] - self.logged_position[..., :2], axis=-1)
        return np.where(self.present & self.logged_valid, distance, np.nan)


class _Moment(NamedTuple):
    """Every rollout on one step."""

    pose: jax.Array  # float32[rollout, object, 3]
    present: jax.Array  # bool[rollout, object]

    @classmethod
    def of(cls, games: DriveState, was_over: jax.Array) -> "_Moment":
        solid = jax.vmap(lambda game: game.solid)(games)
        return cls(jnp.stack(games.boxes[:3], axis=-1), solid & ~was_over[:, None])


def simulate(
    env: Environment, policy: Policy | str | None, scene: int = 0, rollouts: int = 1, seed: int = 0
) -> Trajectories:
    """Play one scene to its end, several times.

    Args:
        env: A Drive game. Any wrappers round it are left out.
        policy: It drives every player: a Policy or a bot's name. With None, they are where their logs are.
        scene: Its number in the whole data set, however small the pool is.
        rollouts: How many episodes are played at once.
        seed: With the scene's number, it decides every random draw.
    """
    game = env.unwrapped
    if not isinstance(game, Drive):
        raise TypeError(f"simulate needs a Drive game, not {type(game).__name__}")
    rollouts = require_int("rollouts", rollouts, 1)
    level: Level = game.level_store.load(scene)
    source = game.scene_set.scene(scene)
    index = np.asarray(level.object_index[level.role != Role.ABSENT])
    objects, controlled = source.objects[index], np.asarray(level.role[: len(index)] == Role.CONTROLLED)

    steps = np.arange(game.max_steps + 1)
    in_level = np.minimum(steps, len(level.poses) - 1)
    logged_pose = np.asarray(level.poses).swapaxes(1, 2)[in_level, : len(index)]
    samples = np.minimum(game.init_steps + steps, source.samples - 1)
    logged_z = np.stack(list(map(filled_in, objects["z"], objects["valid"])), axis=1)[samples]
    logged_valid = objects["valid"].T[samples] & (game.init_steps + steps < source.samples)[:, None]
    if policy is None:
        pose = logged_pose[None].repeat(rollouts, axis=0)
        present = np.asarray(level.logged)[None, in_level, : len(index)].repeat(rollouts, axis=0)
        z = logged_z
    else:
        key = jax.random.fold_in(jax.random.key(require_int("seed", seed, 0, 2**32 - 1)), scene)
        played = _play_level(game, policy, level, rollouts, key)
        pose, present = (np.asarray(leaf).swapaxes(0, 1)[:, :, : len(index)] for leaf in played)
        z = np.where(controlled, logged_z[0], logged_z)

    def in_world(pose: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        place = pose[..., :2].astype(np.float64) + np.asarray(level.centre)
        heights = np.broadcast_to(z, place.shape[:-1])[..., None]
        return np.concatenate([place, heights], axis=-1), (pose[..., 2] + np.pi) % (2 * np.pi) - np.pi

    return Trajectories(
        source.scenario_id,
        objects["id"],
        controlled,
        *in_world(pose, z),
        present,
        *in_world(logged_pose, logged_z),
        logged_valid,
    )


def _play_level(game: Drive, policy: Policy | str, level: Level, rollouts: int, key: jax.Array) -> _Moment:
    """With leaves `[step, rollout, ...]`."""
    # With a blank pool, the data set never reaches the device, and all of its scenes share one program.
    played = Opponents(game.with_blank_pool(), [policy], lineups=[[0] * game.num_players])
    params = played.params.replace(levels=trees.strongly_typed(LevelPool.of([level])))
    return _play(Batch(played, rollouts, auto_reset=False), game.max_steps, key, params)


@jit_with_env(static_argnums=(0, 1))
def _play(batch: Batch, steps: int, key: jax.Array, params: DriveParams) -> _Moment:
    spec = batch.env.action_spec
    ignored = jnp.zeros((batch.env.num_players, batch.num_envs, *spec.shape), spec.dtype)

    def step(before: BatchState, _unused: None) -> tuple[BatchState, _Moment]:
        state, _ = batch.step(before, ignored, params=params)
        return state, _Moment.of(batch.env.unwrap(state.game), before.game.done.all(axis=1))

    start, _ = batch.reset(key, params=params)
    first = _Moment.of(batch.env.unwrap(start.game), jnp.zeros(batch.num_envs, bool))
    _, later = jax.lax.scan(step, start, length=steps)
    return jax.tree.map(lambda one, others: jnp.concatenate([one[None], others]), first, later)
