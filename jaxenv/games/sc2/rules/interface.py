"""PySC2's two action interfaces as arrays: with a mouse and a selection, or raw."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import specs
from jaxenv.games.sc2.config import Kind, Result, constants
from jaxenv.games.sc2.config.functions import Command, Function
from jaxenv.games.sc2.config.layout import Layout
from jaxenv.games.sc2.rules import calls, commands, selection, sight
from jaxenv.games.sc2.rules.calls import GROUND, Call
from jaxenv.games.sc2.state import SC2State, count, sides
from jaxenv.games.sc2.state.geometry import clamped
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import take

# The names of each argument's values, or how many it has.
CHOICES: dict[str, tuple[str, ...] | int] = {
    "queued": ("now", "queued"),
    "control_group_act": ("recall", "set", "append", "set_and_steal", "append_and_steal"),
    "control_group_id": constants.CONTROL_GROUPS,
    "select_point_act": ("select", "toggle", "select_all_type", "add_all_type"),
    "select_add": ("select", "add"),
    "select_unit_act": ("select", "deselect", "select_all_type", "deselect_all_type"),
    "select_unit_id": 500,
    "select_worker": ("select", "add", "select_all", "add_all"),
    "build_queue_id": 10,
    "unload_id": 500,
}
CHOICE_SIZES = {name: (each if isinstance(each, int) else len(each),) for name, each in CHOICES.items()}
_ALL_IDLE_WORKERS = 2  # the value `select_all` of `select_worker`


class Outcome(NamedTuple):
    """What came of an action."""

    state: SC2State
    """The state with the new orders and selection. No time has passed."""

    result: jax.Array
    """`int32[]`. The command's `Result`."""

    unavailable: jax.Array
    """`bool[]`. Whether the mask did not offer the function, which then did nothing."""


class _Decoded(NamedTuple):
    """An action's vector, taken apart."""

    command: jax.Array  # int32[]; NO_OP if the function is unavailable
    unavailable: jax.Array  # bool[]
    arguments: dict[str, jax.Array]  # int32[value] for every name; 0 unless the function takes it


@dataclass(frozen=True)
class Interface(abc.ABC):
    """How actions are laid out as arrays, and what they do.

    An action's vector is an index into `functions`, followed by every argument that any of them takes.
    """

    scenario: Layout
    """The map that it plays."""

    functions: tuple[Function, ...]
    """The functions that an action can name, in the order of its first entry's values."""

    screen_size: tuple[int, int]
    """The screen's width and height, in pixels."""

    camera_width: float
    """The screen's width, in world units."""

    minimap: View
    """The view of the minimap, before `minimap_view` has placed it."""

    world: View
    """The view in which the raw interface gives and takes points, before `raw_view` has placed it."""

    @property
    @abc.abstractmethod
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """For each argument that fits in the vector, how many values each of its entries has."""

    @property
    @abc.abstractmethod
    def spec(self) -> Any:
        """The spec of one player's action."""

    @abc.abstractmethod
    def available(self, state: SC2State) -> jax.Array:
        """`bool[function]`. Which functions the player may call now."""

    @abc.abstractmethod
    def mask(self, state: SC2State) -> Any:
        """One player's action mask, for the action of `spec`."""

    @abc.abstractmethod
    def apply(self, state: SC2State, action: Any) -> Outcome:
        """Carry out one player's action, whose values must be in range."""

    @abc.abstractmethod
    def express(self, state: SC2State, call: Call) -> Any:
        """The action that makes a call, or that comes first on the way to it, such as a selection."""

    @abc.abstractmethod
    def aimed(self, state: SC2State, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The point that `express` reaches when it is asked for this one."""

    def screen(self, state: SC2State) -> View:
        """The view of the screen, at the state's camera."""
        return View.screen(self.screen_size, state.camera, self.camera_width)

    def minimap_view(self, state: SC2State) -> View:
        """The view of the minimap. A scenario's board lies in its middle, so that it favours no side."""
        return self.minimap if state.script is None else self.minimap.centred_on(state.area)

    def raw_view(self, state: SC2State) -> View:
        """The view of the raw interface, likewise."""
        return self.world if state.script is None else self.world.centred_on(state.area)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where in the vector each argument lies."""
        columns = {}
        start = 1
        for name, sizes in self.sizes.items():
            if any(name in function.arguments for function in self.functions):
                columns[name] = slice(start, start + len(sizes))
                start += len(sizes)
        return columns

    @cached_property
    def call_spec(self) -> specs.MultiDiscrete:
        """The spec of the vector, which also says which entries each function reads."""
        names = [name for name in self.columns for _ in self.sizes[name]]
        sizes = [size for name in self.columns for size in self.sizes[name]]
        reads = [[True, *(name in function.arguments for name in names)] for function in self.functions]
        return specs.MultiDiscrete([len(self.functions), *sizes], reads=reads)

    def takes(self, argument: str) -> np.ndarray:
        """`bool[function]`. Which functions take the argument."""
        return np.array([argument in function.arguments for function in self.functions])

    @cached_property
    def commands(self) -> np.ndarray:
        """`int32[function]`. The `Command` of each function."""
        return np.array([function.command for function in self.functions], np.int32)

    def _call_mask(self, state: SC2State) -> jax.Array:
        """The vector's mask: the available functions, and then every value of every argument."""
        return jnp.concatenate([self.available(state), jnp.ones(sum(self.call_spec.sizes[1:]), bool)])

    def _decode(self, state: SC2State, call: jax.Array) -> _Decoded:
        """Take an action's vector apart."""
        chex.assert_shape(call, self.call_spec.shape)
        unavailable = ~take(self.available(state), call[0])
        arguments = {name: jnp.zeros(len(sizes), jnp.int32) for name, sizes in self.sizes.items()}
        arguments |= {name: call[at] * take(self.takes(name), call[0]) for name, at in self.columns.items()}
        command = jnp.where(unavailable, Command.NO_OP, take(self.commands, call[0]))
        return _Decoded(command, unavailable, arguments)

    def _encode(self, command: jax.Array, form: jax.Array, arguments: Mapping[str, Any]) -> jax.Array:
        """The vector of a function that has `command`, by preference one that the mask `form` marks."""
        preference = (self.commands == command) * (1 + form)
        index = preference.argmax().astype(jnp.int32)
        values = [
            jnp.asarray(arguments.get(name, [0] * len(self.sizes[name])), jnp.int32) for name in self.columns
        ]
        call = jnp.concatenate([index[None], *values])
        return jnp.clip(call, 0, self.call_spec.high) * jnp.asarray(self.call_spec.reads)[index]

    def _carry_out(self, state: SC2State, call: Call) -> tuple[SC2State, jax.Array]:
        """The state after a call to units or to the camera, and its `Result`."""
        state, result = commands.obey(state, call)
        if self.scenario.free_camera:
            moves = call.command == Command.MOVE_CAMERA
            if state.script is not None:
                moves &= state.script.level.free_camera
            centre = jnp.stack(clamped(state.area, call.x, call.y))
            state = state.replace(camera=jnp.where(moves, centre, state.camera))
        needs_no_units = call.command < Command.ATTACK
        return state, jnp.where(needs_no_units, Result.SUCCESS, result)


@dataclass(frozen=True)
class FeatureInterface(Interface):
    """A human's interface: the player selects units with a mouse, and then commands the selection."""

    @cached_property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """A point of the screen, one of the minimap, a rectangle's second corner, and the choices."""
        return {
            "screen": self.screen_size,
            "minimap": self.minimap.size,
            "screen2": self.screen_size,
            **CHOICE_SIZES,
        }

    @property
    def spec(self) -> specs.MultiDiscrete:
        """The action is the vector alone."""
        return self.call_spec

    def available(self, state: SC2State) -> jax.Array:
        """`bool[function]`. A command needs a selected unit that can obey it, and its price in minerals."""
        selected = state.units.selected
        always = (Command.NO_OP, Command.MOVE_CAMERA, Command.SELECT_POINT, Command.SELECT_RECT)
        offered: dict[Command, jax.Array | bool] = dict.fromkeys(
            (*always, Command.SELECT_CONTROL_GROUP), True
        )
        offered[Command.SELECT_UNIT] = count(selected) > 1
        offered[Command.SELECT_ARMY] = sides.army(state).any()
        if Kind.SCV in self.scenario.own_kinds:
            offered[Command.SELECT_IDLE_WORKER] = selection.idle_workers(state).any()
        if state.sites is not None:
            shows_queue = (selected & state.on_units(state.sites.queued > 0)).any()
            offered[Command.BUILD_QUEUE] = (count(selected) == 1) & shows_queue
        for command, able in calls.abilities(state).items():
            offered[command] = (able & selected).any() & (state.ledger.minerals >= calls.PRICES[command])
        available = jnp.zeros(len(self.functions), bool)
        for command, is_offered in offered.items():
            available |= (self.commands == command) & is_offered
        return available

    def mask(self, state: SC2State) -> jax.Array:
        """The available functions, and then every value of every argument."""
        return self._call_mask(state)

    def apply(self, state: SC2State, action: jax.Array) -> Outcome:
        """Change the selection, or give the selected units a command."""
        command, unavailable, arguments = self._decode(state, action)
        screen = self.screen(state)
        on_screen = take(self.takes("screen"), action[0])
        screen_point = jnp.stack(screen.world(*arguments["screen"]))
        minimap_point = jnp.stack(self.minimap_view(state).world(*arguments["minimap"]))
        x, y = jnp.where(on_screen, screen_point, minimap_point)
        target = jnp.where(on_screen, selection.clicked(state, screen, *arguments["screen"]), GROUND)
        state = selection.select(state, screen, command, arguments, target)
        if self.scenario.has_economy and not self.scenario.marines_only:
            shown = state.units.selected[self.scenario.sites] & (command == Command.BUILD_QUEUE)
            state = commands.dequeue(state, shown, arguments["build_queue_id"][0])
        call = Call(command, state.units.selected, x, y, target, arguments["queued"][0] == 1)
        state, result = self._carry_out(state, call)
        return Outcome(state, jnp.where(unavailable, Result.NOT_SUPPORTED, result), unavailable)

    def express(self, state: SC2State, call: Call) -> jax.Array:
        """The call itself if the right units are selected, and otherwise an action that selects them."""
        units = state.units
        screen = self.screen(state)
        # The call can be made once some of its units are selected, and no others.
        ready = (units.selected & call.units).any() & ~(units.selected & ~call.units).any()
        wants_army = (call.units == sides.army(state)).all()
        wants_idle_workers = (call.units == selection.idle_workers(state)).all()
        command = jnp.select(
            [ready | (call.command == Command.NO_OP), wants_army, wants_idle_workers],
            [call.command, Command.SELECT_ARMY, Command.SELECT_IDLE_WORKER],
            Command.SELECT_POINT,
        )
        # Taking the wanted units in turn gets past one that another hides.
        wanted = (jnp.cumsum(call.units) > state.steps % jnp.maximum(count(call.units), 1)).argmax()
        x, y = jnp.where(ready, call.x, units.x[wanted]), jnp.where(ready, call.y, units.y[wanted])
        pixel = screen.pixel(x, y)
        form = jnp.where(screen.holds(*pixel), self.takes("screen"), self.takes("minimap"))
        arguments = {
            "screen": pixel,
            "minimap": self.minimap_view(state).pixel(x, y),
            "queued": [call.queued],
        }
        return self._encode(command, form, {**arguments, "select_worker": [_ALL_IDLE_WORKERS]})

    def aimed(self, state: SC2State, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The centre of the screen's pixel on which each point lies."""
        screen = self.screen(state)
        return screen.world(*screen.pixel(x, y))


@dataclass(frozen=True)
class RawInterface(Interface):
    """A unit is named by its row of `raw_units`. The action's `units` has a 1 for each that is commanded."""

    @cached_property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """A point, whether to queue, and a target's row."""
        return {"world": self.world.size, "queued": (2,), "target_unit_tag": (self.scenario.size,)}

    @property
    def spec(self) -> dict[str, specs.Spec]:
        """The action is a dict of the vector, `call`, and a flag for each unit, `units`."""
        return {"call": self.call_spec, "units": specs.Discrete(2, (self.scenario.size,))}

    def available(self, state: SC2State) -> jax.Array:
        """`bool[function]`. Every command that the map has, whether or not a unit can obey it now."""
        return jnp.asarray(
            np.isin(self.commands, [Command.NO_OP, Command.MOVE_CAMERA, *calls.abilities(state)])
        )

    def mask(self, state: SC2State) -> dict[str, jax.Array]:
        """The vector's mask, and for `units` a 1 allowed only for those that can obey some command."""
        obeys = jnp.stack(list(calls.abilities(state).values())).any(axis=0)
        return {"call": self._call_mask(state), "units": jnp.stack([jnp.ones_like(obeys), obeys], axis=-1)}

    def apply(self, state: SC2State, action: dict[str, jax.Array]) -> Outcome:
        """Give the flagged units a command. It fails if its target is not visible."""
        chex.assert_shape(action["units"], (self.scenario.size,))
        command, unavailable, arguments = self._decode(state, action["call"])
        target = arguments["target_unit_tag"][0]
        on_unit = take(self.takes("target_unit_tag"), action["call"][0])
        x, y = self.raw_view(state).world(*arguments["world"])
        x, y = jnp.where(on_unit, state.units.x[target], x), jnp.where(on_unit, state.units.y[target], y)
        unseen = on_unit & ~sight.visible(state)[target]
        command = jnp.where(unseen, Command.NO_OP, command)
        target = jnp.where(on_unit, target, GROUND)
        call = Call(command, action["units"] == 1, x, y, target, arguments["queued"][0] == 1)
        state, result = self._carry_out(state, call)
        result = jnp.where(unavailable, Result.NOT_SUPPORTED, jnp.where(unseen, Result.ERROR, result))
        return Outcome(state, result, unavailable)

    def express(self, state: SC2State, call: Call) -> dict[str, jax.Array]:
        """The call as one action."""
        form = self.takes("target_unit_tag") == (call.target != GROUND)
        arguments = {
            "world": self.raw_view(state).pixel(call.x, call.y),
            "queued": [call.queued],
            "target_unit_tag": [call.target],
        }
        return {"call": self._encode(call.command, form, arguments), "units": call.units.astype(jnp.int32)}

    def aimed(self, state: SC2State, x: jax.Array, y: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The centre of the raw grid's cell in which each point lies."""
        view = self.raw_view(state)
        return view.world(*view.pixel(x, y))
