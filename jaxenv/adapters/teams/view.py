"""`[player, ...]` as `[team, member, ...]`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions, sampling
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep

NO_MEMBER = -1


class TeamStep(TimeStep):
    """A TimeStep whose player axis is `[team, member]`. The padding of a small team is zero, and `done`."""

    team_done: jax.Array  # bool[team], or [team, env]; all its members are done
    episode_done: jax.Array  # bool[], or [env]


@dataclass(frozen=True)
class Teams:
    """Teams are numbered in the order of `env.teams`' values, and members in the order of the players.

    `group` and `ungroup` also take the `[player, env, ...]` of a Batch.
    """

    env: Environment

    @cached_property
    def players(self) -> np.ndarray:
        """`int32[team, member]`, and -1 for padding."""
        rosters = [np.flatnonzero(np.equal(self.env.teams, team)) for team in np.unique(self.env.teams)]
        size = max(map(len, rosters))
        return np.array([[*each, *[NO_MEMBER] * (size - len(each))] for each in rosters], np.int32)

    def reset(self, key: jax.Array, **options: Any) -> tuple[Any, TeamStep]:
        state, timestep = self.env.reset(key, **options)
        return state, self.group(timestep)

    def step(self, key: jax.Array, state: Any, action: PyTree, **options: Any) -> tuple[Any, TeamStep]:
        state, timestep = self.env.step(key, state, self.ungroup(action), **options)
        return state, self.group(timestep)

    def sample_action(self, key: jax.Array, step: TeamStep) -> PyTree:
        """A random legal action, from one episode's step or a Batch's."""
        mask = jax.tree.map(self._by_player, step.action_mask)
        if not step.episode_done.ndim:
            return self.by_team(sampling.sample(self.env, key, mask))
        return self.by_team(
            sampling.sample_batch(self.env, jax.random.split(key, len(step.episode_done)), mask)
        )

    def group(self, timestep: TimeStep) -> TeamStep:
        def figure(leaf: jax.Array) -> jax.Array:
            return self.by_team(leaf) if leaf.shape[: timestep.done.ndim] == timestep.done.shape else leaf

        obs = jax.tree.map(
            lambda spec, leaf: leaf if spec.shared else self.by_team(leaf),
            self.env.observation_spec,
            timestep.obs,
        )
        done = ~self.by_team(~timestep.done)
        plain = ("action_mask", "reward", "terminated", "truncated", "active", "first")
        return TeamStep(
            **{name: self.by_team(getattr(timestep, name)) for name in plain},
            obs=obs,
            done=done,
            info=jax.tree.map(figure, timestep.info),
            team_done=done.all(axis=1),
            episode_done=timestep.done.all(axis=0),
        )

    def ungroup(self, action: PyTree) -> PyTree:
        """`[team, member, ...]` as the game takes it. What padding does is dropped."""

        def of_players(path: Any, leaf: Any) -> Any:
            if np.shape(leaf)[:2] != self.players.shape:
                raise ValueError(
                    f"action{jax.tree_util.keystr(path)} must begin with the axes {self.players.shape}, "
                    f"which are [team, member], but has shape {np.shape(leaf)}"
                )
            return self._by_player(leaf)

        return jax.tree_util.tree_map_with_path(of_players, actions.plain_dicts(action))

    def by_team(self, tree: PyTree) -> PyTree:
        """Any leaves of `[player, ...]`."""

        def regrouped(leaf: Any) -> jax.Array:
            if self._is_in_order:
                return leaf.reshape(*self.players.shape, *leaf.shape[1:])
            return (
                jnp.asarray(leaf).at[self.players].get(mode="fill", fill_value=0, wrap_negative_indices=False)
            )

        return jax.tree.map(regrouped, tree)

    @property
    def _is_in_order(self) -> bool:
        return np.array_equal(self.players.ravel(), np.arange(self.env.num_players))

    def _by_player(self, leaf: Any) -> Any:
        flat = leaf.reshape(self.players.size, *leaf.shape[2:])
        return flat if self._is_in_order else flat[np.argsort(self.players.ravel())[-self.env.num_players :]]
