"""A bot of your own: `greedy`, for microRTS.

python examples/own_bot.py
jaxenv tournament microrts --map basesWorkers8x8 --import examples/own_bot.py --players greedy worker_rush
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

import jaxenv
from jaxenv.games.microrts import ActionType, MicroRTS, UnitType

# Of the action types that a unit may take, it takes the first in this list.
PREFERENCE = (
    ActionType.ATTACK,
    ActionType.RETURN,
    ActionType.HARVEST,
    ActionType.PRODUCE,
    ActionType.MOVE,
    ActionType.WAIT,
)
FAR = 1000  # more steps than any map is across


def steps_to(goals: jax.Array) -> jax.Array:
    """From each cell to the nearest of `goals`, which is `bool[H, W]`, as if nothing stood in the way."""

    def along_rows(steps: jax.Array) -> jax.Array:
        columns = jnp.arange(steps.shape[1])
        return (steps[:, None, :] + abs(columns[:, None] - columns)).min(axis=-1)

    return along_rows(along_rows(jnp.where(goals, 0, FAR)).T).T


def steps_after_moving(goals: jax.Array) -> jax.Array:
    """`int[H, W, 4]`: `steps_to` of each cell's neighbours, in the order up, right, down, left."""
    steps = jnp.pad(steps_to(goals), 1, constant_values=FAR)
    return jnp.stack([steps[:-2, 1:-1], steps[1:-1, 2:], steps[2:, 1:-1], steps[1:-1, :-2]], axis=-1)


@dataclass(frozen=True)  # a policy must be hashable
class Greedy(jaxenv.Policy):
    """Its oldest worker gathers, its base trains workers, and all others walk at the nearest enemy."""

    env: MicroRTS

    views_state = True  # so it plays alike with every `observation`, and sees through fog

    def act(self, params: None, memory: None, key: jax.Array, view: jaxenv.StateView):
        state = view.state
        mask = self.env.expand_mask(self.env.action_mask(state, view.params))[view.player]
        # The mask has the values of the action's seven components side by side.
        may, move, harvest, give, place, _, attack = jnp.split(mask, [6, 10, 14, 18, 22, 29], axis=-1)

        is_own = state.owner == view.player
        is_base = is_own & (state.unit_type == UnitType.BASE)
        is_worker = is_own & (state.unit_type == UnitType.WORKER)
        oldest = jnp.where(is_worker, state.age, state.age.max()).min()
        is_gatherer = is_worker & (state.age == oldest)

        to_enemy = steps_after_moving(state.owner == 1 - view.player)
        to_pile = steps_after_moving(state.unit_type == UnitType.RESOURCE)
        to_work = jnp.where(state.carried[..., None] > 0, steps_after_moving(is_base), to_pile)
        steps = jnp.where(is_gatherer[..., None], to_work, to_enemy)
        steps += jax.random.uniform(key, steps.shape)  # it breaks ties, which gets units round most obstacles

        may = may.at[..., ActionType.PRODUCE].min(is_base)
        may = may.at[..., ActionType.HARVEST].min(is_gatherer)
        preference = jnp.array(PREFERENCE)
        components = [
            preference[may[..., preference].argmax(axis=-1)],
            jnp.where(move, steps, jnp.inf).argmin(axis=-1),
            harvest.argmax(axis=-1),
            give.argmax(axis=-1),
            jnp.where(place, steps, jnp.inf).argmin(axis=-1),
            jnp.full(is_own.shape, UnitType.WORKER),
            attack.argmax(axis=-1),
        ]
        return jnp.stack(components, axis=-1), memory


jaxenv.register_bot("microrts", "greedy", Greedy)


def main(map: str = "basesWorkers8x8") -> float:
    """Play one game against a player who does nothing, and return the result: 1 for a win."""
    env = jaxenv.Opponents(jaxenv.make("microrts", map=map), "greedy", seat=1)
    wait = jnp.zeros((2, *env.action_spec.shape), jnp.int32)
    key = jax.random.key(0)
    state, ts = env.reset(key)
    while not ts.done.all():
        state, ts = env.step(jax.random.fold_in(key, state.steps), state, wait)
    print(f"After {state.steps} ticks, greedy's outcome is {ts.info['outcome'][0]}")
    return float(ts.info["outcome"][0])


if __name__ == "__main__":
    main()
