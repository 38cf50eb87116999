"""A network joined to a game's specs: from one player's observation to its action, and back for learning."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.core.environment import Environment
from jaxenv.core.overrides import require_packing_stated
from jaxenv.core.specs import PyTree
from jaxenv.kit import on_accelerator, trees
from jaxenv.training.config import NetworkConfig
from jaxenv.training.networks.distributions import distribution_of
from jaxenv.training.networks.features import features
from jaxenv.training.networks.network import ActorCritic, blank_memory, board_leaf


class Sight(NamedTuple):
    """What a player knows on one step. Observations stay as the game gives them, packed or not."""

    obs: PyTree
    seat: jax.Array  # int32[]
    first: jax.Array  # bool[]; the memory starts afresh
    global_obs: PyTree = None  # for a central critic


class Decision(NamedTuple):
    """What learning needs to know of an action."""

    offers: list[Any]  # for each leaf of the action
    choices: list[jax.Array]
    log_prob: jax.Array  # float32[]


def automatic_precision() -> str:
    return "bfloat16" if on_accelerator() else "float32"


@dataclass(frozen=True)
class Agent:
    """All players share its weights."""

    env: Environment
    config: NetworkConfig

    def __post_init__(self) -> None:
        game = type(self.env.unwrapped).__name__
        if self.config.mirror and self.env.mirror is None:
            raise ValueError(f"network.mirror is set, but {game} has no mirror")
        if self.config.kind == "grid":
            leaf = board_leaf(self.distributions)
            board = None if leaf is None else self.distributions[leaf].spec.grid
            if all(spec.shape[:2] != board for spec in jax.tree.leaves(self.env.observation_spec)):
                raise ValueError(
                    f'network.kind "grid" needs a board to see and to act on, which {game} lacks'
                )

    @cached_property
    def distributions(self) -> tuple[Any, ...]:
        max_units = self.config.max_units if self.config.kind == "grid" else None
        return tuple(distribution_of(spec, max_units) for spec in jax.tree.leaves(self.env.action_spec))

    def init(self, key: jax.Array) -> PyTree:
        """Random weights."""

        def blank(specs: PyTree) -> PyTree:
            return jax.tree.map(lambda spec: jnp.zeros(spec.shape, spec.dtype), specs)

        global_obs = blank(self.env.global_observation_spec)
        sight = Sight(blank(self.env.observation_spec), jnp.int32(0), jnp.bool_(True), global_obs)
        offers = self._offers(key, blank(self.env.action_mask_spec), sight.seat)
        inputs, global_inputs = self._inputs(sight)
        return self._network.init(key, self.blank_memory(), inputs, offers, global_inputs)

    def blank_memory(self) -> PyTree:
        return blank_memory(self.config)

    def act(
        self, weights: PyTree, memory: PyTree, key: jax.Array, sight: Sight, action_mask: PyTree
    ) -> tuple[PyTree, PyTree, Decision, Any]:
        """The action, the next memory, the decision and the value."""
        offer_key, *keys = jax.random.split(key, 1 + len(self.distributions))
        offers = self._offers(offer_key, action_mask, sight.seat)
        memory, outputs, value = self._forward(weights, memory, sight, offers)
        choices, leaves = [], []
        for each, own_key, output, offer in zip(self.distributions, keys, outputs, offers, strict=True):
            choices.append(each.sample(own_key, output, offer))
            leaves.append(each.to_action(offer, choices[-1]))
        action = jax.tree.unflatten(jax.tree.structure(self.env.action_spec), leaves)
        decision = Decision(offers, choices, self._score(outputs, offers, choices)[0])
        return self._mirrored("action", action, sight.seat), memory, decision, value

    def review(self, weights: PyTree, memory: PyTree, sight: Sight, decision: Decision) -> tuple[Any, ...]:
        """The next memory, and under these weights the decision's log-probability, entropy and value."""
        memory, outputs, value = self._forward(weights, memory, sight, decision.offers)
        return memory, *self._score(outputs, decision.offers, decision.choices), value

    def value(self, weights: PyTree, memory: PyTree, sight: Sight) -> jax.Array:
        return self._forward(weights, memory, sight, None)[2]

    @property
    def _dtype(self) -> Any:
        return jnp.dtype(automatic_precision() if self.config.precision == "auto" else self.config.precision)

    @property
    def _network(self) -> ActorCritic:
        return ActorCritic(self.config, self.distributions, self._dtype)

    def _mirrored(self, what: str, value: PyTree, seat: jax.Array) -> PyTree:
        if not self.config.mirror:
            return value
        in_second_team = jnp.asarray(np.not_equal(self.env.teams, self.env.teams[0]))[seat]
        return trees.select(in_second_team, getattr(self.env.mirror, what)(value), value)

    def _offers(self, key: jax.Array, action_mask: PyTree, seat: jax.Array) -> list[Any]:
        mask = self.env.expand_mask(self._mirrored("action_mask", action_mask, seat))
        structure: Any = jax.tree.structure(self.env.action_spec)
        masks = structure.flatten_up_to(mask)
        return [each.offer(key, mask) for each, mask in zip(self.distributions, masks, strict=True)]

    def _inputs(self, sight: Sight) -> tuple[list[jax.Array], list[jax.Array] | None]:
        obs = self._mirrored("observation", sight.obs, sight.seat)
        require_packing_stated(self.env)
        inputs = features(self.env, self.env.observation_spec, obs, self._dtype)
        if sight.global_obs is None or not self.config.central_critic:
            return inputs, None
        game = self.env.unwrapped  # no wrapper changes the global observation
        global_inputs = features(game, self.env.global_observation_spec, sight.global_obs, self._dtype)
        return inputs, [*global_inputs, jax.nn.one_hot(sight.seat, self.env.num_players, dtype=self._dtype)]

    def _forward(self, weights: PyTree, memory: PyTree, sight: Sight, offers: Any) -> Any:
        memory = trees.select(sight.first, self.blank_memory(), memory)
        inputs, global_inputs = self._inputs(sight)
        return self._network.apply(weights, memory, inputs, offers, global_inputs)

    def _score(self, outputs: list[jax.Array], offers: list[Any], choices: list[jax.Array]) -> jax.Array:
        leaves = zip(self.distributions, outputs, offers, choices, strict=True)
        return jnp.array([each.log_prob_and_entropy(*rest) for each, *rest in leaves]).sum(axis=0)
