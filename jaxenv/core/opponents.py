"""Handing seats to policies, chosen anew for each episode."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from jaxenv.core import actions, trees
from jaxenv.core.errors import require_int
from jaxenv.core.layout import seen_by
from jaxenv.core.params import Params, checked_like, is_traced
from jaxenv.core.policies import Policy, StateView
from jaxenv.core.samplers import Weighted, draw_weighted
from jaxenv.core.slots import rarely
from jaxenv.core.specs import PyTree
from jaxenv.core.timestep import Feedback, TimeStep
from jaxenv.core.wrapper import Wrapper, WrapperState

CALLER = -1  # in a lineup, a seat that is not handed over
# A family's share of the slots differs from its chance, because episodes differ in length.
_SPARE_ROOM = 1.5


class OpponentParams(struct.PyTreeNode):
    """`params.opponents`."""

    weights: jax.Array  # float32[lineup]; each lineup's chance
    policies: tuple[PyTree, ...]  # each policy's weights


def _checked_replace(params: OpponentParams, **changes: Any) -> OpponentParams:
    """A copy with some fields changed. New chances are checked as `Opponents` checks its own."""
    if "weights" in changes:
        given = changes["weights"]
        changes["weights"] = checked_like(params.weights, "params.opponents.weights", given, (0, math.inf))
        if not is_traced(given) and not np.any(given):
            raise ValueError("params.opponents.weights must not all be zero")
    if "policies" in changes:
        changes["policies"] = tuple(changes["policies"])
        if len(changes["policies"]) != len(params.policies):
            raise ValueError(f"params.opponents.policies needs {len(params.policies)} entries, one a policy")
    return dataclasses.replace(params, **changes)


# flax writes its own `replace` onto every class that it registers.
OpponentParams.replace = _checked_replace  # type: ignore[method-assign, assignment]


class OpponentsState(WrapperState):
    lineup: jax.Array  # int32[]; an index into `lineups`
    memories: tuple[PyTree, ...]  # for each family of policies, with leaves [its seats, ...]
    last_reward: jax.Array  # float32[player]


@dataclass(frozen=True)
class Opponents(Wrapper):
    """Each episode draws one of `policies` to play every seat but the caller's.

    A policy is a Policy, one of the game's bots by name, or None for self-play. `seat` is the caller's, or
    "any". For full control give `lineups`, each of which names for every player an index into `policies`, or
    CALLER. `weights` has one entry for each policy, or for each lineup if those are given.
    """

    policies: Any
    _: KW_ONLY
    weights: Sequence[float] | None = None
    seat: int | str = 0
    lineups: Sequence[Sequence[int]] | None = None

    # The default weights also size the room for each family, which changes speed and no result.
    params_options: ClassVar[tuple[str, ...]] = ("max_steps", "weights")

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.policies if isinstance(self.policies, list | tuple) else [self.policies]
        policies = tuple(self.env.bot(each) if isinstance(each, str) else each for each in given)
        if not policies or not all(each is None or hasattr(each, "act") for each in policies):
            raise TypeError(f"An opponent is a Policy, a bot's name or None, not {self.policies!r}")
        lineups = (
            self._against_each(policies) if self.lineups is None else self._checked(self.lineups, policies)
        )
        choices = len(policies if self.lineups is None else lineups)
        weights = Weighted((1.0,) * choices if self.weights is None else self.weights).weights or ()
        if len(weights) != choices:
            raise ValueError(f"Expected {choices} weights, not {len(weights)}")
        object.__setattr__(self, "policies", policies)
        object.__setattr__(self, "lineups", lineups)
        object.__setattr__(self, "weights", tuple(np.repeat(weights, len(lineups) // choices).tolist()))

    def _against_each(self, policies: tuple[Policy | None, ...]) -> tuple[tuple[int, ...], ...]:
        players = range(self.num_players)
        seats = (
            players if self.seat == "any" else [require_int('seat, unless "any",', self.seat, 0, players[-1])]
        )
        return tuple(
            tuple(CALLER if player == seat or policy is None else index for player in players)
            for index, policy in enumerate(policies)
            for seat in seats
        )

    def _checked(self, lineups: Any, policies: tuple[Policy | None, ...]) -> tuple[tuple[int, ...], ...]:
        if np.ndim(lineups) != 2 or np.shape(lineups)[1] != self.num_players:
            raise ValueError(
                f"Each lineup needs an entry for each of {self.num_players} players, unlike {lineups}"
            )
        indices = [
            [require_int("A lineup's entry", i, CALLER, len(policies) - 1) for i in row] for row in lineups
        ]
        return tuple(tuple(CALLER if policies[i] is None else i for i in row) for row in indices)

    @property
    def seating(self) -> np.ndarray:
        """`lineups` as `int32[lineup, player]`."""
        return np.array(self.lineups, np.int32)

    @property
    def _families(self) -> list[list[int]]:
        """The indices of the policies that have a seat, grouped by the code that they run."""
        families: dict[Any, list[int]] = {}
        for index in sorted(set(self.seating.ravel().tolist()) - {CALLER}):
            family = getattr(self.policies[index], "family", None)
            families.setdefault(index if family is None else (family,), []).append(index)
        return list(families.values())

    def _seats_of(self, family: list[int]) -> np.ndarray:
        """`int32[lineup, most seats]`: where a family sits in each lineup, padded with `num_players`."""
        plays = np.isin(self.seating, family)
        seats = np.sort(np.where(plays, np.arange(self.num_players), self.num_players), axis=1)
        return seats[:, : plays.sum(axis=1).max()].astype(np.int32)

    def _chance_of(self, family: list[int]) -> float:
        """That it plays in an episode, by the default weights."""
        return float(np.average(np.isin(self.seating, family).any(axis=1), weights=self.weights))

    def make_params(self) -> Params:
        weights: Any = np.array(self.weights, np.float32)
        own = OpponentParams(weights, tuple(getattr(policy, "params", None) for policy in self.policies))
        return dataclasses.replace(self.env.make_params(), opponents=own)

    def inner(self, state: OpponentsState) -> Any:
        return state.inner

    def begin(self, key: jax.Array, level: Any, params: Any = None, scripted: Any = False) -> OpponentsState:
        params = self.params_or_default(params)
        if params.opponents is None:
            raise ValueError(
                "params has no opponents: start from this wrapper's `params`, not from the game's"
            )
        game_key, lineup_key, memory_key = jax.random.split(key, 3)
        lineup = draw_weighted(lineup_key[None], params.opponents.weights)[0]
        memories = []
        for family in self._families:
            keys = jax.random.split(
                jax.random.fold_in(memory_key, family[0]), self._seats_of(family).shape[1]
            )
            memories.append(trees.strongly_typed(jax.vmap(self.policies[family[0]].init)(keys)))
        inner = self.env.begin(game_key, level, params, self._handed_over(lineup) | scripted)
        last_reward = jnp.zeros(self.num_players, jnp.float32)
        return OpponentsState.around(inner, lineup=lineup, memories=tuple(memories), last_reward=last_reward)

    def with_lineup(self, state: OpponentsState, lineup: Any) -> OpponentsState:
        """A state that has not been stepped yet, with another lineup. Both may have an env axis."""
        lineup = jnp.broadcast_to(jnp.asarray(lineup, jnp.int32), state.lineup.shape)

        def mark(state: Any) -> Any:
            nested = {"inner": mark(state.inner)} if isinstance(state, WrapperState) else {}
            return state.replace(scripted=self._handed_over(lineup), **nested)

        return mark(state).replace(lineup=lineup)

    def _handed_over(self, lineup: jax.Array) -> jax.Array:
        return jnp.asarray(self.seating != CALLER)[lineup]

    def advance(
        self, key: jax.Array, state: OpponentsState, action: Any, params: Any = None
    ) -> tuple[OpponentsState, Feedback]:
        params = self.params_or_default(params)
        game_key, *policy_keys = jax.random.split(key, 1 + len(self.policies))
        inner_action, inner_seats, memories = None, jnp.zeros(self.num_players, bool), list(state.memories)
        for index, family in enumerate(self._families):
            seats = jnp.asarray(self._seats_of(family))[state.lineup]
            chosen, memories[index] = self._act(index, policy_keys[family[0]], state, seats, params)
            if getattr(self.policies[family[0]], "acts_inner", False):
                inner_action = _put_rows(self.num_players, inner_action, seats, chosen)
                inner_seats = inner_seats.at[seats].set(True, mode="drop")
            else:
                action = jax.tree.map(
                    lambda spec, leaf: actions.narrowed(leaf, spec.dtype), self.action_spec, action
                )
                action = _put_rows(self.num_players, action, seats, chosen)
        if inner_action is not None:
            action = self.unwrapped.with_inner_action(action, inner_action, inner_seats)
        inner, feedback = self.env.advance(game_key, state.inner, action, params)
        after = OpponentsState.around(
            inner, lineup=state.lineup, memories=tuple(memories), last_reward=feedback.reward
        )
        return after, feedback.replace(info={**feedback.info, "lineup": state.lineup})

    def _act(self, index: int, key: jax.Array, state: OpponentsState, seats: jax.Array, params: Any) -> Any:
        """One family's actions and memories for its `seats`. Only the slots that it plays in pay for it."""
        family = self._families[index]
        policy = self.policies[family[0]]

        def act(outcome: Any, key: jax.Array, state: OpponentsState, seats: jax.Array, params: Any) -> Any:
            def in_seat(row: tuple[PyTree, jax.Array]) -> Any:
                memory, seat = row
                player, weights = (
                    jnp.minimum(seat, self.num_players - 1),
                    params.opponents.policies[family[0]],
                )
                for member in family[1:]:
                    is_member = jnp.asarray(self.seating == member)[state.lineup, player]
                    weights = trees.select(is_member, params.opponents.policies[member], weights)
                view = self._view(policy, state.inner, state.last_reward, player, params)
                return policy.act(weights, memory, jax.random.fold_in(key, seat), view)

            return trees.strongly_typed(_for_each_seat(in_seat, (outcome[1], seats), len(seats)))

        inputs = key, state.replace(memories=()), seats, params
        unplayed = (None, state.memories[index])
        if self._seats_of(family)[:, 0].max() < self.num_players:  # it plays in every lineup
            return act(unplayed, *inputs)
        unplayed = (trees.zeros_like(jax.eval_shape(act, unplayed, *inputs)[0]), state.memories[index])
        plays = (~state.done).at[seats].get(mode="fill", fill_value=False).any()
        room = np.clip(_SPARE_ROOM * self._chance_of(family), 1 / 4, 1)
        return rarely(plays, act, unplayed, *inputs, one_in=4, accelerator_one_in=1 / room)

    def _view(self, policy: Policy, inner: Any, last_reward: jax.Array, seat: jax.Array, params: Any) -> Any:
        if getattr(policy, "views_state", False):
            return StateView(self.env.unwrap(inner), seat, params)
        obs, never = self.env.observe(inner, params), jnp.bool_(False)
        return TimeStep(
            obs=seen_by(seat, self.observation_spec, obs),
            action_mask=trees.index(self.env.action_mask(inner, params), seat),
            reward=last_reward[seat],
            terminated=never,
            truncated=never,
            done=inner.done[seat],
            active=~inner.done[seat],
            first=inner.steps == 0,
            info={},
        )


def _for_each_seat(function: Callable[[Any], Any], rows: Any, num_seats: int) -> Any:
    """Few seats take turns, because `rarely` inside a policy picks slots only along the innermost `vmap`."""
    if num_seats == 1:
        return trees.index(function(trees.index(rows, 0)), None)
    return jax.lax.map(function, rows) if num_seats == 2 else jax.vmap(function)(rows)


def _put_rows(num_players: int, every: PyTree, seats: jax.Array, rows: PyTree) -> PyTree:
    """`every` player's leaves, or zeros if that is None, with `rows` in `seats`."""
    if every is None:
        every = jax.tree.map(lambda leaf: jnp.zeros((num_players, *leaf.shape[1:]), leaf.dtype), rows)
    chosen = seats == np.arange(num_players, dtype=np.int32)[:, None]
    source = 0 if len(seats) == 1 else chosen.argmax(axis=1)
    rows = jax.tree.map(
        lambda old, new: jnp.broadcast_to(actions.narrowed(new[source], old.dtype), old.shape), every, rows
    )
    return trees.select(chosen.any(axis=1), rows, every)
