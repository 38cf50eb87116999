"""`[player, ...]` as `[team, member, ...]`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions, sampling
from jaxenv.core.environment import Environment
from jaxenv.core.specs import PyTree, Spec
from jaxenv.core.state import State
from jaxenv.core.timestep import TimeStep

NO_MEMBER = -1
"""The entry of `Teams.players` for the padding of a small team."""


class TeamStep(TimeStep):
    """A TimeStep whose player axis is `[team, member]`. The padding of a small team is zero, and `done`."""

    team_done: jax.Array
    """`bool[team]`, or `bool[team, env]` from a Batch. All of the team's members are done."""

    episode_done: jax.Array
    """`bool[]`, or `bool[env]` from a Batch. Every player is done."""


@dataclass(frozen=True)
class Teams:
    """Any game, with `[team, member]` in place of the player axis. All of it works inside `jit`.

    Teams are numbered in the order of `env.teams`' values, and members in the order of the players.
    `group` and `ungroup` also take the `[player, env, ...]` of a Batch.
    """

    env: Environment
    """The environment that is shown by team."""

    @cached_property
    def players(self) -> np.ndarray:
        """`int32[team, member]`. Each member's index on the player axis, and -1 for padding."""
        rosters = [np.flatnonzero(np.equal(self.env.teams, team)) for team in np.unique(self.env.teams)]
        players = np.full((len(rosters), max(map(len, rosters))), NO_MEMBER, np.int32)
        for team, roster in enumerate(rosters):
            players[team, : len(roster)] = roster
        return players

    def reset(self, key: jax.Array, **options: Any) -> tuple[State, TeamStep]:
        """Start an episode. `key` and `options` are those of `Environment.reset`."""
        state, timestep = self.env.reset(key, **options)
        return state, self.group(timestep)

    def step(self, key: jax.Array, state: State, action: PyTree, **options: Any) -> tuple[State, TeamStep]:
        """Play `action`, whose leaves are `[team, member, ...]`. The rest is as in `Environment.step`."""
        state, timestep = self.env.step(key, state, self.ungroup(action), **options)
        return state, self.group(timestep)

    def sample_action(self, key: jax.Array, step: TeamStep) -> PyTree:
        """A random action `[team, member, ...]` that the masks of `step` allow. `step` may be a Batch's."""
        mask = jax.tree.map(self._by_player, step.action_mask)
        is_batched = step.episode_done.ndim > 0
        if not is_batched:
            return self.by_team(sampling.sample(self.env, key, mask))
        keys = jax.random.split(key, len(step.episode_done))
        return self.by_team(sampling.sample_batch(self.env, keys, mask))

    def group(self, timestep: TimeStep) -> TeamStep:
        """A TimeStep by team. Leaves without a player axis stay as they are."""

        def group_obs(spec: Spec, leaf: jax.Array) -> jax.Array:
            return leaf if spec.shared else self.by_team(leaf)

        def group_info(leaf: jax.Array) -> jax.Array:
            has_player_axis = leaf.shape[: timestep.done.ndim] == timestep.done.shape
            return self.by_team(leaf) if has_player_axis else leaf

        playing = self.by_team(~timestep.done)  # padding is filled with false, and so comes out as done
        done = ~playing
        return TeamStep(
            obs=jax.tree.map(group_obs, self.env.observation_spec, timestep.obs),
            action_mask=self.by_team(timestep.action_mask),
            reward=self.by_team(timestep.reward),
            terminated=self.by_team(timestep.terminated),
            truncated=self.by_team(timestep.truncated),
            done=done,
            active=self.by_team(timestep.active),
            first=self.by_team(timestep.first),
            info=jax.tree.map(group_info, timestep.info),
            team_done=done.all(axis=1),
            episode_done=timestep.done.all(axis=0),
        )

    def ungroup(self, action: PyTree) -> PyTree:
        """An `action` of `[team, member, ...]` as `[player, ...]`. What padding does is dropped."""

        def of_players(path: jax.tree_util.KeyPath, leaf: jax.Array) -> jax.Array:
            if np.shape(leaf)[:2] != self.players.shape:
                raise ValueError(
                    f"action{jax.tree_util.keystr(path)} must begin with the axes {self.players.shape}, "
                    f"which are [team, member], but has shape {np.shape(leaf)}"
                )
            return self._by_player(leaf)

        return jax.tree_util.tree_map_with_path(of_players, actions.plain_dicts(action))

    def by_team(self, tree: PyTree) -> PyTree:
        """A `tree` with leaves `[player, ...]` as `[team, member, ...]`, with zeros for padding."""

        def regrouped(leaf: jax.Array) -> jax.Array:
            if self._is_in_order:
                return leaf.reshape(*self.players.shape, *leaf.shape[1:])
            members = jnp.asarray(leaf).at[self.players]
            return members.get(mode="fill", fill_value=0, wrap_negative_indices=False)

        return jax.tree.map(regrouped, tree)

    @property
    def _is_in_order(self) -> bool:
        """Whether teams are of one size and their players adjacent, so that a reshape groups them."""
        return np.array_equal(self.players.ravel(), np.arange(self.env.num_players))

    def _by_player(self, leaf: jax.Array) -> jax.Array:
        flat = leaf.reshape(self.players.size, *leaf.shape[2:])
        if self._is_in_order:
            return flat
        padding_then_players = np.argsort(self.players.ravel())
        return flat[padding_then_players[-self.env.num_players :]]
