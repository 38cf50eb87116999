"""A network joined to a game's specs: from one player's observation to its action, and back for learning."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.overrides import require_packing_stated
from jaxenv.core.specs import PyTree
from jaxenv.kit import on_accelerator, rarely, repeat_while, set_options, trees
from jaxenv.training.config import NetworkConfig
from jaxenv.training.networks.action_leaves import action_leaf
from jaxenv.training.networks.built_in import BUILT_IN_KINDS, board_leaf
from jaxenv.training.networks.contract import NetworkInput, NetworkOutput
from jaxenv.training.networks.contract_check import check_network
from jaxenv.training.networks.features import features
from jaxenv.training.networks.registry import ALL_UNITS, NETWORKS, build_network, with_own_defaults


class AgentInput(NamedTuple):
    """What one player knows on one step."""

    obs: PyTree
    """Its row of the TimeStep's, packed or not."""

    seat: jax.Array
    """`int32[]`. Which player it is."""

    first: jax.Array
    """`bool[]`. An episode begins, so the memory starts afresh."""

    global_obs: PyTree = None
    """For a central critic. Without it the action is the same, and the value means nothing."""


class Decision(NamedTuple):
    """What learning needs to keep of an action. Its lists have an entry for each leaf of that."""

    units: list[Any]
    """Which cells got an order, and their masks."""

    choices: list[jax.Array]
    """What was drawn for them."""

    log_prob: jax.Array
    """`float32[]`. Of all the choices together."""


class AgentStep(NamedTuple):
    """What `Agent.act` returns."""

    action: PyTree
    """In the game's `action_spec`."""

    memory: PyTree
    """For the next step."""

    decision: Decision
    """For `review`."""

    value: jax.Array
    """`float32[num_values]`."""


class Review(NamedTuple):
    """A decision as other weights see it."""

    memory: PyTree
    """For the next step."""

    log_prob: jax.Array
    """`float32[]`. Of the decision's choices."""

    entropy: jax.Array
    """`float32[]`. Of the distribution that they would now be drawn from."""

    value: jax.Array
    """`float32[num_values]`."""

    label_log_prob: jax.Array | None
    """`float32[]`. Of the labels, if there are any. One that the mask forbids is left out."""


class _Round(NamedTuple):
    """The state of the loop that gives every idle unit its order."""

    number: jax.Array  # int32[]
    actions: list[jax.Array]  # for each leaf, so far
    waiting: list[jax.Array | None]  # bool[cell] for each leaf that may need several rounds
    memory: PyTree

    @property
    def goes_on(self) -> jax.Array:
        return (self.number == 0) | jnp.stack([each.any() for each in jax.tree.leaves(self.waiting)]).any()


def automatic_precision() -> str:
    """What "auto" means on the device that is being traced for."""
    return "bfloat16" if on_accelerator() else "float32"


@dataclass(frozen=True)
class Agent:
    """A network that plays a game. Its methods are for one player on one step, so `vmap` them.

    It scales the observation, applies the mirror and the mask, and draws the action. All players share it.
    """

    env: Environment
    """The environment whose observations and actions it has, with any wrappers."""

    config: NetworkConfig = field(default_factory=NetworkConfig)
    """Which network it is, and how it is used."""

    _: KW_ONLY

    module: nn.Module | None = None
    """A network to use in place of `config.kind`."""

    num_values: int = 1
    """How many value heads it has."""

    normalized: bool = False
    """Whether its observations have been through `NormalizeObservation`."""

    is_greedy: bool = False
    """Whether it takes the likeliest action in place of a sample, which is for play and not for learning."""

    # What `config.kind` named at first. Compiled code goes by it, because a notebook may define a kind again.
    _factory: Any = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        if self.module is None:
            set_options(self, config=with_own_defaults(self.config), _factory=NETWORKS.find(self.config.kind))
        elif "max_units" not in self.config.model_fields_set:
            set_options(self, config=self.config.model_copy(update={"max_units": ALL_UNITS}))
        if not isinstance(self.network, nn.Module):
            raise TypeError(f"A network must be an instance of flax.linen.Module, not {self.network!r:.80}")
        game = type(self.env.unwrapped).__name__
        if self.config.mirror and self.env.mirror is None:
            lacks_it = game if self.env.unwrapped.mirror is None else f"{game}, with these wrappers,"
            raise ValueError(f"network.mirror is set, but {lacks_it} has no mirror")
        if self.config.mirror and self.normalized:
            raise ValueError("network.mirror cannot turn an observation that is normalised entry by entry")
        if not self._is_built_in:
            check_network(self.network, jax.eval_shape(self._blank_input))
        elif self.config.kind == "grid" and not self._sees_a_board():
            raise ValueError(f'network.kind "grid" needs a board to see and to act on, which {game} lacks')

    @cached_property
    def network(self) -> nn.Module:
        """The Flax module."""
        return build_network(self._factory, self.config) if self.module is None else self.module

    @cached_property
    def input_size(self) -> int:
        """How many floats the network is given of one observation."""
        return sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(self._blank_input).obs))

    def init(self, key: jax.Array) -> PyTree:
        """Random weights."""
        return self.network.init(key, self._blank_input())

    def initial_memory(self) -> PyTree:
        """The memory with which an episode begins, or None for a network without one."""
        return trees.strongly_typed(getattr(self.network, "initial_memory", lambda: None)())

    def act(
        self, weights: PyTree, memory: PyTree, key: jax.Array, seen: AgentInput, action_mask: PyTree
    ) -> AgentStep:
        """Draw an action to learn from. At most `config.max_units` units get an order.

        Args:
            weights: As from `init`.
            memory: From the last step, or `initial_memory()`.
            key: For the draw.
            seen: What the player knows.
            action_mask: Its row of the TimeStep's, packed or not.
        """
        units_key, *choice_keys = jax.random.split(key, 1 + len(self._leaves))
        units = self._select_units(units_key, self._masks(action_mask, seen.seat))
        output = self._forward(weights, memory, seen, units)
        distributions = self._distributions(output, units)
        choices = self._choose(choice_keys, distributions)
        leaves = [leaf.to_action(*own) for leaf, *own in zip(self._leaves, units, choices, strict=True)]
        decision = Decision(units, choices, _log_prob(distributions, choices))
        return AgentStep(self._as_action(leaves, seen.seat), output.memory, decision, output.value)

    def play(
        self, weights: PyTree, memory: PyTree, key: jax.Array, seen: AgentInput, action_mask: PyTree
    ) -> tuple[PyTree, PyTree]:
        """The action and the next memory, as from `act`, except that every idle unit gets its order."""
        if not any(leaf.is_sparse for leaf in self._leaves):
            step = self.act(weights, memory, key, seen, action_mask)
            return step.action, step.memory
        masks = self._masks(action_mask, seen.seat)
        start = _Round(
            number=jnp.int32(0),
            actions=[jnp.broadcast_to(leaf.spec.noop, leaf.spec.shape) for leaf in self._leaves],
            waiting=[
                leaf.has_choice(mask) if leaf.is_sparse else None
                for leaf, mask in zip(self._leaves, masks, strict=True)
            ],
            memory=memory,
        )
        inputs = weights, memory, key, jax.tree.map(jnp.asarray, seen), masks

        def next_round(so_far: _Round) -> _Round:
            return rarely(so_far.goes_on, self._play_round, so_far, *inputs, one_in=4, accelerator_one_in=1)

        end = repeat_while(lambda so_far: so_far.goes_on, next_round, start, *inputs, mostly_once=True)
        return self._as_action(end.actions, seen.seat), end.memory

    def review(
        self,
        weights: PyTree,
        memory: PyTree,
        seen: AgentInput,
        decision: Decision,
        labels: list[jax.Array] | None = None,
    ) -> Review:
        """What a loss needs to know of a decision, and of any `labels` that `as_labels` made for it."""
        output = self._forward(weights, memory, seen, decision.units)
        distributions = self._distributions(output, decision.units)
        label_log_prob: Any = None
        if labels is not None:
            pairs = zip(distributions, labels, strict=True)
            label_log_prob = sum(each.log_prob(label).sum(where=each.allows(label)) for each, label in pairs)
        return Review(
            memory=output.memory,
            log_prob=_log_prob(distributions, decision.choices),
            entropy=jnp.asarray(sum(each.entropy().sum() for each in distributions)),
            value=output.value,
            label_log_prob=label_log_prob,
        )

    def review_action(
        self, weights: PyTree, memory: PyTree, seen: AgentInput, action_mask: PyTree, action: PyTree
    ) -> Review:
        """`review` for a whole action, as from `play`, with the orders of all its units."""
        whole = replace(self, config=self.config.model_copy(update={"max_units": ALL_UNITS}))
        units = whole._select_units(jax.random.key(0), self._masks(action_mask, seen.seat))
        decision = Decision(units, [], jnp.float32(0))
        decision = decision._replace(choices=whole.as_labels(action, seen.seat, decision))
        return whole.review(weights, memory, seen, decision)

    def value(self, weights: PyTree, memory: PyTree, seen: AgentInput) -> jax.Array:
        """`float32[num_values]`."""
        return self._forward(weights, memory, seen, self._blank_units()).value

    def as_labels(self, action: PyTree, seat: jax.Array, decision: Decision) -> list[jax.Array]:
        """Somebody else's action in the same position, in the form of `decision.choices`."""
        leaves = jax.tree.leaves(self._mirrored("action", action, seat))
        return [leaf.to_choice(*own) for leaf, *own in zip(self._leaves, decision.units, leaves, strict=True)]

    @property
    def _is_built_in(self) -> bool:
        return self.module is None and self.config.kind in BUILT_IN_KINDS

    @cached_property
    def _leaves(self) -> tuple[Any, ...]:
        """An ActionLeaf for each leaf of the action."""
        has_limit = self.config.kind == "grid" or not self._is_built_in
        max_units = self.config.max_units if has_limit else None
        return tuple(action_leaf(spec, max_units) for spec in jax.tree.leaves(self.env.action_spec))

    @property
    def _structure(self) -> Any:
        return jax.tree.structure(self.env.action_spec)

    def _sees_a_board(self) -> bool:
        leaf = board_leaf(self.env.action_spec)
        board = None if leaf is None else self._leaves[leaf].spec.grid
        return any(spec.shape[:2] == board for spec in jax.tree.leaves(self.env.observation_spec))

    def _mirrored(self, what: str, value: PyTree, seat: jax.Array) -> PyTree:
        if not self.config.mirror:
            return value
        in_second_team = jnp.asarray(np.not_equal(self.env.teams, self.env.teams[0]))[seat]
        return trees.select(in_second_team, getattr(self.env.mirror, what)(value), value)

    def _masks(self, action_mask: PyTree, seat: jax.Array) -> list[Any]:
        """Each leaf's, expanded and as the network sees the board."""
        mask = self.env.expand_mask(self._mirrored("action_mask", action_mask, seat))
        return list(self._structure.flatten_up_to(mask))

    def _as_action(self, leaves: list[jax.Array], seat: jax.Array) -> PyTree:
        return self._mirrored("action", jax.tree.unflatten(self._structure, leaves), seat)

    def _select_units(self, key: jax.Array, masks: list[Any], waiting: list[Any] | None = None) -> list[Any]:
        of_each_leaf = zip(self._leaves, masks, waiting or [None] * len(masks), strict=True)
        return [leaf.select_units(key, *own) for leaf, *own in of_each_leaf]

    def _blank_units(self) -> list[Any]:
        masks = self._masks(trees.zeros_like(self.env.action_mask_spec), jnp.int32(0))
        return self._select_units(jax.random.key(0), masks)

    def _blank_input(self) -> NetworkInput:
        seen = AgentInput(trees.zeros_like(self.env.observation_spec), jnp.int32(0), jnp.bool_(True))
        return self._network_input(self.initial_memory(), seen, self._blank_units())

    def _network_input(self, memory: PyTree, seen: AgentInput, units: list[Any]) -> NetworkInput:
        require_packing_stated(self.env)
        dtype = jnp.dtype(automatic_precision() if self.config.precision == "auto" else self.config.precision)
        obs = self._mirrored("observation", seen.obs, seen.seat)
        global_obs = None
        if self.config.central_critic:
            spec = self.env.global_observation_spec
            global_obs = trees.zeros_like(spec) if seen.global_obs is None else seen.global_obs
            global_obs = features(self.env.unwrapped, spec, global_obs, dtype)  # no wrapper changes it
        return NetworkInput(
            obs=features(self.env, self.env.observation_spec, obs, dtype, self.normalized),
            memory=trees.select(jnp.asarray(seen.first), self.initial_memory(), memory),
            seat=jnp.asarray(seen.seat),
            global_obs=global_obs,
            cells=jax.tree.unflatten(self._structure, [each and each.cells for each in units]),
            action_spec=self.env.action_spec,
            num_players=self.env.num_players,
            num_values=self.num_values,
            dtype=dtype,
        )

    @jax.named_scope("network")
    def _forward(self, weights: PyTree, memory: PyTree, seen: AgentInput, units: list[Any]) -> NetworkOutput:
        inputs = self._network_input(memory, seen, units)
        output: Any = self.network.apply(weights, inputs)
        return NetworkOutput(
            action=output.action,
            value=output.value.astype(jnp.float32).reshape(self.num_values),
            memory=jax.tree.map(lambda new, old: new.astype(old.dtype), output.memory, inputs.memory),
        )

    def _distributions(self, output: NetworkOutput, units: list[Any]) -> list[Any]:
        outputs = self._structure.flatten_up_to(output.action)
        return [leaf.distribution(*own) for leaf, *own in zip(self._leaves, outputs, units, strict=True)]

    def _play_round(
        self, so_far: _Round, weights: PyTree, memory: PyTree, key: jax.Array, seen: AgentInput, masks: Any
    ) -> _Round:
        """Orders for the next `max_units` units. The first round also decides the rest, and the memory."""
        round_key = jax.random.fold_in(key, so_far.number)
        units_key, *choice_keys = jax.random.split(round_key, 1 + len(self._leaves))
        units = self._select_units(units_key, masks, so_far.waiting)
        output = self._forward(weights, memory, seen, units)
        choices = self._choose(choice_keys, self._distributions(output, units))
        is_first = so_far.number == 0
        actions, waiting = list(so_far.actions), list(so_far.waiting)
        for index, (leaf, own, choice) in enumerate(zip(self._leaves, units, choices, strict=True)):
            if (cells := waiting[index]) is None:
                actions[index] = jnp.where(is_first, leaf.to_action(own, choice), actions[index])
            else:
                actions[index] = leaf.to_action(own, choice, actions[index])
                waiting[index] = cells.at[own.cells].set(False)
        return _Round(
            so_far.number + 1, actions, waiting, trees.select(is_first, output.memory, so_far.memory)
        )

    def _choose(self, keys: list[jax.Array], distributions: list[Any]) -> list[jax.Array]:
        if self.is_greedy:
            return [each.mode() for each in distributions]
        return [each.sample(key) for each, key in zip(distributions, keys, strict=True)]


def _log_prob(distributions: list[Any], choices: list[jax.Array]) -> jax.Array:
    pairs = zip(distributions, choices, strict=True)
    return jnp.asarray(sum(each.log_prob(choice).sum() for each, choice in pairs))
