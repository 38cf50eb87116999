"""The compiled half of a PackedBatch. A *place* is `slot * len(learners) + learner`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxenv.adapters import copies
from jaxenv.adapters.rows import Info, Rows, mask_info
from jaxenv.adapters.seats import live_learners
from jaxenv.core import keys, layout
from jaxenv.core.batch import Batch, BatchState
from jaxenv.core.params import Params
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import TimeStep
from jaxenv.kit import jit_with_env, trees


class Advanced(NamedTuple):
    """A batch after a step or a restart."""

    state: BatchState
    live: jax.Array  # bool[env, learner]


class Dealt(NamedTuple):
    """Whom the rows play."""

    places: Any  # int32[row]
    acting: Any  # bool[row]; the agent is alive


@dataclass(frozen=True)
class PackedProgram:
    """Equal ones share their code."""

    batch: Batch
    """The slots, without auto-reset."""

    learners: tuple[int, ...]
    """The players that may have rows."""

    @jit_with_env(static_argnums=0)
    def start(self, raw_keys: jax.Array, level_ids: jax.Array | None, params: Params) -> Advanced:
        """Start every slot from its key."""
        state, _ = self.batch.reset(keys.typed(raw_keys), level_ids=level_ids, params=params)
        return self._with_live(state)

    @jit_with_env(static_argnums=0)
    def restart(
        self,
        state: BatchState,
        slots: jax.Array,
        salt: jax.Array,
        level_ids: jax.Array | None,
        params: Params,
    ) -> Advanced:
        """Restart `slots`, a `bool[env]`. For `salt`, see `copies`."""
        state = state.replace(key=copies.salted(state.key, salt, slots))
        state, _ = self.batch.reset_where(state, slots, level_ids=level_ids, params=params)
        return self._with_live(state)

    @jit_with_env(static_argnums=0)
    def grown(self, state: BatchState, sources: jax.Array) -> BatchState:
        """A smaller batch's state with this one's slots, each a copy of its entry of `sources`."""
        copied = trees.index(state.replace(sampler=None), sources)
        sampler = trees.index(state.sampler, sources) if self.batch.sampler.per_slot else state.sampler
        slots = jnp.arange(len(sources))
        own_keys = jax.random.key_data(jax.vmap(jax.random.fold_in)(keys.typed(copied.key), slots))
        return copied.replace(key=trees.select(slots == sources, copied.key, own_keys), sampler=sampler)

    @jit_with_env(static_argnums=0)
    def step(
        self,
        state: BatchState,
        running: jax.Array,
        dealt: Dealt,
        row_actions: PyTree,
        other_actions: PyTree,
        last_info: Info,
        params: Params,
    ) -> tuple[Advanced, Rows[jax.Array]]:
        """Play one step, and give the rows' results without their observations.

        Args:
            state: The batch's state.
            running: `bool[env]`. The other slots stay as they are.
            dealt: Whom the rows play.
            row_actions: `[row, ...]`, in range.
            other_actions: `[player, ...]`. What a player with no row does, in any slot.
            last_info: The rows' `info` from the last call, for their sums so far.
            params: The game's parameters.
        """
        player, slot = self._player_and_slot(dealt.places)
        acts_in = jnp.where(dealt.acting, slot, self.batch.num_envs)

        def of_all_players(others: jax.Array, rows: jax.Array) -> jax.Array:
            others = others[:, None].repeat(self.batch.num_envs, axis=1).astype(rows.dtype)
            return others.at[player, acts_in].set(rows, mode="drop")

        # A Batch freezes the slots that are done.
        paused = state.replace(game=state.game.replace(done=state.game.done | ~running[:, None]))
        action = jax.tree.map(of_all_players, other_actions, row_actions)
        played, timestep = self.batch.step(paused, action, params=params)
        done = trees.select(running, played.game.done, state.game.done)
        played = played.replace(game=played.game.replace(done=done))

        rows = self._figures(timestep, dealt.places)
        rows = trees.select(dealt.acting, rows, trees.zeros_like(rows))
        sums = {
            "episode_return": last_info["episode_return"] + rows.reward,
            "episode_length": last_info["episode_length"] + dealt.acting,
            "joined_at": last_info["joined_at"],
        }
        return self._with_live(played), rows._replace(info=rows.info | sums)

    @jit_with_env(static_argnums=0)
    def blank_rows(self, state: BatchState, places: jax.Array, params: Params) -> Rows[jax.Array]:
        """Zeros in the form of `step`'s rows."""
        nowhere = jnp.zeros(self.batch.num_envs, bool)
        _, timestep = jax.eval_shape(lambda: self.batch.reset_where(state, nowhere, params=params))
        rows = self._figures(trees.zeros_like(timestep), places)
        return rows._replace(info=rows.info | {"joined_at": jnp.zeros(len(places), jnp.int32)})

    @jit_with_env(static_argnums=0)
    def show(
        self, state: BatchState, rows: Rows[jax.Array], dealt: Dealt, is_new: jax.Array, params: Params
    ) -> Rows[jax.Array]:
        """`rows` with their observations, masks and places. Those that `is_new` marks have new agents."""
        env = self.batch.env
        player, slot = self._player_and_slot(dealt.places)
        first_info = trees.zeros_like(rows.info) | {"joined_at": state.episode_length[slot]}
        info = trees.select(is_new, first_info, rows.info)
        info |= {"level": state.game.level[slot], "slot": slot, "player": player, "active": dealt.acting}
        masks = trees.index(env.action_mask_batch(state.game, params), (player, slot))
        obs = trees.strongly_typed(env.observe_players(state.game, params, player, slot))
        return rows._replace(obs=obs, info=info | mask_info(env, masks))

    def _figures(self, timestep: TimeStep, places: jax.Array) -> Rows[jax.Array]:
        player, slot = self._player_and_slot(places)
        figures = Rows(None, timestep.reward, timestep.terminated, timestep.truncated, timestep.info)
        return jax.tree.map(
            lambda leaf: leaf[player, slot] if layout.env_axis_of_figure(leaf) else leaf[slot], figures
        )

    def _player_and_slot(self, places: jax.Array) -> tuple[jax.Array, jax.Array]:
        slot, learner = jnp.divmod(places, len(self.learners))
        return jnp.array(self.learners, jnp.int32)[learner], slot

    def _with_live(self, state: BatchState) -> Advanced:
        return Advanced(state, live_learners(state.game, self.learners))
