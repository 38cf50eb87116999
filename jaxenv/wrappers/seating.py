"""Who sits where in each lineup, and letting those policies act."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core import actions
from jaxenv.core.environment import Environment
from jaxenv.core.inner_actions import MixedAction, join_actions, split_action
from jaxenv.core.layout import seen_by
from jaxenv.core.policies import GameBot, Policy, StateView
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.kit import rarely, trees
from jaxenv.wrappers.following import Follower
from jaxenv.wrappers.opponent_params import OpponentsState, opponent_params_at

CALLER = -1  # in a lineup, a seat that is not handed over

# A family's share of the slots differs from its chance, because episodes differ in length.
_SPARE_ROOM = 1.5


class _Choice(NamedTuple):
    """What one family of policies decides. The leaves of both are `[its seats, ...]`."""

    action: PyTree
    memory: PyTree


class _Following(NamedTuple):
    """The memory of a policy that brings its own wrappers."""

    seats: PyTree  # the policy's, with leaves [its seats, ...]
    wrappers: PyTree  # the Follower's


class _Turn(NamedTuple):
    """A family's part in one step."""

    action: PyTree  # leaves are [its seats, ...]
    memory_after: Callable[[Any, Feedback], PyTree]  # given the state after the step, and its feedback


@dataclass(frozen=True)
class Seating:
    """Lineups of policies, of which those in `playing` are this object's to run."""

    policies: tuple[Any, ...]  # each a Policy, or None for self-play
    lineups: tuple[tuple[int, ...], ...]  # [lineup][player]; an index into `policies`, or CALLER
    weights: tuple[float, ...]  # [lineup]; the default chances
    playing: tuple[int, ...]  # indices into `policies`

    params_options: ClassVar[tuple[str, ...]] = ("weights",)

    def first_state(
        self, env: Environment, key: jax.Array, inner: Any, depth: int, params: Any
    ) -> OpponentsState:
        """The state round `inner`, which is the first of `env`, with each family's first memory."""
        memories = []
        for family in self._families:
            family_key = jax.random.fold_in(key, family[0])
            seat_keys = jax.random.split(family_key, self._seats_of(family).shape[1])
            memory = jax.vmap(self.policies[family[0]].init)(seat_keys)
            if follower := self._follower(env, family):
                memory = _Following(memory, follower.first_memory(family_key, inner, params))
            memories.append(trees.strongly_typed(memory))
        return OpponentsState.around(
            inner,
            lineup=jnp.int32(0),
            memories=tuple(memories),
            last_reward=jnp.zeros(inner.done.shape, jnp.float32),
            depth=depth,
        )

    def play(
        self, env: Environment, key: jax.Array, state: OpponentsState, action: Any, params: Any
    ) -> tuple[OpponentsState, Feedback]:
        """One step of `env`, in which the policies play their seats.

        Args:
            env: What the policies play, whose state is `state.inner`.
            key: For the step and for the policies.
            state: The wrapper's state before the step.
            action: What the caller sent, `[player, ...]`.
            params: The params of the whole environment.
        """
        keys = jax.random.split(key, 1 + len(self.policies))
        mixed = split_action(env.unwrapped, action)
        turns = []
        for family, memory in zip(self._families, state.memories, strict=True):
            seats = jnp.asarray(self._seats_of(family))[state.lineup]
            turn = self._take_turn(env, family, keys[1 + family[0]], state, memory, seats, params)
            acts_inner = getattr(self.policies[family[0]], "acts_inner", False)
            mixed = (_with_inner_rows if acts_inner else _with_rows)(env, mixed, seats, turn.action)
            turns.append(turn)
        inner, feedback = env.advance(keys[0], state.inner, join_actions(env.unwrapped, mixed), params)
        memories = tuple(turn.memory_after(inner, feedback) for turn in turns)
        return state.with_inner(inner).replace(memories=memories, last_reward=feedback.reward), feedback

    def _follower(self, env: Environment, family: list[int]) -> Follower | None:
        wrapped = getattr(self.policies[family[0]], "wrapped", None)
        return None if wrapped is None else Follower(wrapped, env)

    @jax.named_scope("opponents")
    def _take_turn(
        self,
        env: Environment,
        family: list[int],
        key: jax.Array,
        state: OpponentsState,
        memory: PyTree,
        seats: jax.Array,
        params: Any,
    ) -> _Turn:
        """What a family plays in `env`, after any wrappers of its own."""
        follower = self._follower(env, family)
        if follower is None:
            choice = self._choose(env, family, key, state, memory, seats, params)
            return _Turn(choice.action, lambda _inner, _feedback: choice.memory)

        choice_key, wrappers_key = jax.random.split(key)
        seen = state.replace(inner=follower.state_of(memory.wrappers, state.inner))
        choice = self._choose(follower.wrapped, family, choice_key, seen, memory.seats, seats, params)
        noop = actions.noop_action(follower.wrapped.action_spec, env.num_players)
        action = _put_rows(env.num_players, noop, seats, choice.action)
        step = wrappers_key, memory.wrappers, state.inner, action

        def memory_after(inner: Any, feedback: Feedback) -> _Following:
            return _Following(choice.memory, follower.next_memory(*step, inner, feedback, params))

        played = follower.played_action(*step, params)
        return _Turn(trees.index(played, jnp.minimum(seats, env.num_players - 1)), memory_after)

    @property
    def _table(self) -> np.ndarray:
        return np.array(self.lineups, np.int32)

    @property
    def _families(self) -> list[list[int]]:
        """The indices of the policies that have a seat, grouped by the code that they run."""
        families: dict[Any, list[int]] = {}
        for index in np.intersect1d(self._table, self.playing).astype(int).tolist():
            family = getattr(self.policies[index], "family", None)
            families.setdefault(index if family is None else (family,), []).append(index)
        return list(families.values())

    def _seats_of(self, family: list[int]) -> np.ndarray:
        """`int32[lineup, most seats]`: where a family sits in each lineup, padded with the player count."""
        plays = np.isin(self._table, family)
        num_players = plays.shape[1]
        seats = np.sort(np.where(plays, np.arange(num_players), num_players), axis=1)
        return seats[:, : plays.sum(axis=1).max()].astype(np.int32)

    def _choose(
        self,
        env: Environment,
        family: list[int],
        key: jax.Array,
        state: OpponentsState,
        memory: PyTree,
        seats: jax.Array,
        params: Any,
    ) -> _Choice:
        """One family's choice for its `seats`. Only the slots that it plays in pay for it."""
        policy = self.policies[family[0]]

        def choose(last: _Choice, key: jax.Array, state: Any, seats: jax.Array, params: Any) -> _Choice:
            def in_seat(row: tuple[PyTree, jax.Array]) -> _Choice:
                memory, seat = row
                player = jnp.minimum(seat, env.num_players - 1)
                weights = self._weights_in_seat(family, state, player, params)
                view = view_of(env, policy, state.inner, state.last_reward, player, params)
                return _Choice(*policy.act(weights, memory, jax.random.fold_in(key, seat), view))

            return trees.strongly_typed(for_each_seat(in_seat, (last.memory, seats), len(seats)))

        inputs = key, state.replace(memories=()), seats, params
        unplayed = _Choice(None, memory)
        is_in_lineup = np.isin(self._table, family).any(axis=1)
        if is_in_lineup.all():
            return choose(unplayed, *inputs)
        no_action = trees.zeros_like(jax.eval_shape(choose, unplayed, *inputs).action)
        plays = (~state.done).at[seats].get(mode="fill", fill_value=False).any()
        # The default chances size the room, which changes speed and no result.
        room = np.clip(_SPARE_ROOM * np.average(is_in_lineup, weights=self.weights), 1 / 4, 1)
        return rarely(
            plays, choose, _Choice(no_action, memory), *inputs, one_in=4, accelerator_one_in=1 / room
        )

    def _weights_in_seat(
        self, family: list[int], state: OpponentsState, player: jax.Array, params: Any
    ) -> Any:
        """The weights of whichever member of the family plays that seat."""
        each_policys = opponent_params_at(params, state.depth).policies
        weights = each_policys[family[0]]
        for member in family[1:]:
            is_member = jnp.asarray(self._table == member)[state.lineup, player]
            weights = trees.select(is_member, each_policys[member], weights)
        return weights


def view_of(
    env: Environment, policy: Policy, inner: Any, last_reward: jax.Array, seat: jax.Array, params: Any
) -> StateView | TimeStep:
    """What `policy` is shown in a seat of `env`, whose state is `inner`. `last_reward` is `[player]`."""
    if getattr(policy, "views_state", False):
        brings_its_wrappers = getattr(policy, "wrapped", None) is not None
        return StateView(inner if brings_its_wrappers else env.unwrap(inner), seat, params)
    if isinstance(policy, GameBot):
        env, inner = env.unwrapped, env.unwrap(inner)
    never = jnp.bool_(False)
    return TimeStep(
        obs=seen_by(seat, env.observation_spec, env.observe(inner, params)),
        action_mask=trees.index(env.action_mask(inner, params), seat),
        reward=last_reward[seat],
        terminated=never,
        truncated=never,
        done=inner.done[seat],
        active=~inner.done[seat],
        first=inner.steps == 0,
        info={},
    )


def for_each_seat(function: Callable[[Any], Any], rows: Any, num_seats: int) -> Any:
    """Few seats take turns, because `rarely` inside a policy picks slots only along the innermost `vmap`."""
    if num_seats == 1:
        return trees.index(function(trees.index(rows, 0)), None)
    return jax.lax.map(function, rows) if num_seats == 2 else jax.vmap(function)(rows)


def _with_rows(env: Environment, mixed: MixedAction, seats: jax.Array, rows: PyTree) -> MixedAction:
    """`mixed` with these seats playing `rows` in the learners' form."""
    action = actions.noop_action(env.action_spec, env.num_players) if mixed.action is None else mixed.action
    action = jax.tree.map(lambda spec, leaf: actions.narrowed(leaf, spec.dtype), env.action_spec, action)
    inner_seats = None if mixed.seats is None else mixed.seats.at[seats].set(False, mode="drop")
    return mixed._replace(action=_put_rows(env.num_players, action, seats, rows), seats=inner_seats)


def _with_inner_rows(env: Environment, mixed: MixedAction, seats: jax.Array, rows: PyTree) -> MixedAction:
    """`mixed` with these seats playing `rows` in the game's inner form."""
    inner_seats = jnp.zeros(env.num_players, bool) if mixed.seats is None else mixed.seats
    return mixed._replace(
        inner_action=_put_rows(env.num_players, mixed.inner_action, seats, rows),
        seats=inner_seats.at[seats].set(True, mode="drop"),
    )


def _put_rows(num_players: int, every: PyTree, seats: jax.Array, rows: PyTree) -> PyTree:
    """`every` player's leaves, or zeros if that is None, with `rows` in `seats`."""
    if every is None:
        every = jax.tree.map(lambda leaf: jnp.zeros((num_players, *leaf.shape[1:]), leaf.dtype), rows)
    is_in_seat = seats == np.arange(num_players, dtype=np.int32)[:, None]  # [player, seat]
    row_of_player = 0 if len(seats) == 1 else is_in_seat.argmax(axis=1)

    def spread(old: jax.Array, new: jax.Array) -> jax.Array:
        return jnp.broadcast_to(actions.narrowed(new[row_of_player], old.dtype), old.shape)

    return trees.select(is_in_seat.any(axis=1), jax.tree.map(spread, every, rows), every)
