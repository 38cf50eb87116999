"""PySC2's two action interfaces as arrays: with a mouse and a selection, or raw."""

import abc
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv import specs
from jaxenv.games.sc2.config import Kind, Result
from jaxenv.games.sc2.config.functions import Command, Function
from jaxenv.games.sc2.config.scenarios import Scenario
from jaxenv.games.sc2.rules import commands, selection, sight
from jaxenv.games.sc2.rules.commands import GROUND, Call
from jaxenv.games.sc2.state import SC2State, count
from jaxenv.games.sc2.state.geometry import clamped
from jaxenv.games.sc2.state.views import View
from jaxenv.kit import take

# The names of each argument's values, or how many it has.
CHOICES: dict[str, tuple[str, ...] | int] = {
    "queued": ("now", "queued"),
    "control_group_act": ("recall", "set", "append", "set_and_steal", "append_and_steal"),
    "control_group_id": 10,
    "select_point_act": ("select", "toggle", "select_all_type", "add_all_type"),
    "select_add": ("select", "add"),
    "select_unit_act": ("select", "deselect", "select_all_type", "deselect_all_type"),
    "select_unit_id": 500,
    "select_worker": ("select", "add", "select_all", "add_all"),
    "build_queue_id": 10,
    "unload_id": 500,
}
CHOICE_SIZES = {name: (each if isinstance(each, int) else len(each),) for name, each in CHOICES.items()}


@dataclass(frozen=True)
class Interface(abc.ABC):
    """A call is an index into `functions`, followed by every argument that any of them takes."""

    scenario: Scenario
    functions: tuple[Function, ...]
    screen_size: tuple[int, int]
    camera_width: float
    minimap: View
    world: View

    @property
    @abc.abstractmethod
    def sizes(self) -> dict[str, tuple[int, ...]]:
        """Of every argument that fits in a call."""

    @property
    @abc.abstractmethod
    def spec(self) -> Any: ...

    @abc.abstractmethod
    def available(self, state: SC2State) -> jax.Array:
        """`bool[function]`."""

    @abc.abstractmethod
    def mask(self, state: SC2State) -> Any: ...

    @abc.abstractmethod
    def apply(self, state: SC2State, action: Any) -> tuple[SC2State, jax.Array, jax.Array]:
        """The state after an action, the Result, and whether the function was unavailable."""

    @abc.abstractmethod
    def express(self, state: SC2State, call: Call) -> Any:
        """The action that makes a call, or that comes first on the way to it."""

    @abc.abstractmethod
    def aimed(self, state: SC2State, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
        """The point that `express` reaches when it is asked for this one."""

    def screen(self, state: SC2State) -> View:
        return View.screen(self.screen_size, state.camera, self.camera_width)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Where in a call each argument lies."""
        columns, start = {}, 1
        for name, sizes in self.sizes.items():
            if any(name in function.arguments for function in self.functions):
                columns[name], start = slice(start, start + len(sizes)), start + len(sizes)
        return columns

    @cached_property
    def call_spec(self) -> specs.MultiDiscrete:
        names = [name for name in self.columns for _ in self.sizes[name]]
        sizes = [size for name in self.columns for size in self.sizes[name]]
        reads = [[True, *(name in function.arguments for name in names)] for function in self.functions]
        return specs.MultiDiscrete([len(self.functions), *sizes], reads=reads)

    def takes(self, argument: str) -> np.ndarray:
        """`bool[function]`."""
        return np.array([argument in function.arguments for function in self.functions])

    @cached_property
    def _commands(self) -> np.ndarray:
        return np.array([function.command for function in self.functions], np.int32)

    def _call_mask(self, state: SC2State) -> jax.Array:
        return jnp.concatenate([self.available(state), jnp.ones(sum(self.call_spec.sizes[1:]), bool)])

    def _unpacked(
        self, state: SC2State, call: jax.Array
    ) -> tuple[jax.Array, jax.Array, dict[str, jax.Array]]:
        """The command, whether it is unavailable, and the arguments, which are 0 unless it takes them."""
        unavailable = ~take(self.available(state), call[0])
        arguments = {name: jnp.zeros(len(sizes), jnp.int32) for name, sizes in self.sizes.items()}
        arguments |= {name: call[at] * take(self.takes(name), call[0]) for name, at in self.columns.items()}
        return jnp.where(unavailable, Command.NO_OP, take(self._commands, call[0])), unavailable, arguments

    def _packed(self, command: jax.Array, form: jax.Array, arguments: Mapping[str, Any]) -> jax.Array:
        """The call of a function that has `command`, and of a `bool[function]` form if there is one."""
        index = ((self._commands == command) * (1 + form)).argmax().astype(jnp.int32)
        values = [
            jnp.asarray(arguments.get(name, [0] * len(self.sizes[name])), jnp.int32) for name in self.columns
        ]
        call = jnp.concatenate([index[None], *values])
        return jnp.clip(call, 0, self.call_spec.high) * jnp.asarray(self.call_spec.reads)[index]

    def _carried_out(self, state: SC2State, call: Call) -> tuple[SC2State, jax.Array]:
        state, result = commands.obeyed(state, call)
        if self.scenario.free_camera:
            centre = jnp.stack(clamped(self.scenario.area, call.x, call.y))
            state = state.replace(camera=jnp.where(call.command == Command.MOVE_CAMERA, centre, state.camera))
        return state, jnp.where(call.command < Command.ATTACK, Result.SUCCESS, result)


@dataclass(frozen=True)
class FeatureInterface(Interface):
    @cached_property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        return {
            "screen": self.screen_size,
            "minimap": self.minimap[:2],
            "screen2": self.screen_size,
            **CHOICE_SIZES,
        }

    @property
    def spec(self) -> specs.MultiDiscrete:
        return self.call_spec

    def available(self, state: SC2State) -> jax.Array:
        selected = state.units.selected
        always = (Command.NO_OP, Command.MOVE_CAMERA, Command.SELECT_POINT, Command.SELECT_RECT)
        offered: dict[Command, Any] = dict.fromkeys((*always, Command.SELECT_CONTROL_GROUP), True)
        offered[Command.SELECT_UNIT] = count(selected) > 1
        offered[Command.SELECT_ARMY] = (state.units.kind == Kind.MARINE).any()
        if state.sites is not None:
            offered[Command.SELECT_IDLE_WORKER] = selection.idle_workers(state).any()
            offered[Command.BUILD_QUEUE] = (count(selected) == 1) & (
                selected & state.on_units(state.sites.queued > 0)
            ).any()
        for command, able in commands.abilities(state).items():
            offered[command] = (able & selected).any() & (state.ledger.minerals >= commands.PRICES[command])
        available = jnp.zeros(len(self.functions), bool)
        for command, is_offered in offered.items():
            available |= (self._commands == command) & is_offered
        return available

    def mask(self, state: SC2State) -> jax.Array:
        return self._call_mask(state)

    def apply(self, state: SC2State, action: jax.Array) -> tuple[SC2State, jax.Array, jax.Array]:
        command, unavailable, arguments = self._unpacked(state, action)
        screen, on_screen = self.screen(state), take(self.takes("screen"), action[0])
        points = (
            jnp.stack(screen.world(*arguments["screen"])),
            jnp.stack(self.minimap.world(*arguments["minimap"])),
        )
        x, y = jnp.where(on_screen, *points)
        target = jnp.where(on_screen, selection.clicked(state, screen, *arguments["screen"]), GROUND)
        state = selection.reselected(state, screen, command, arguments, target)
        if self.scenario.has_economy and not self.scenario.marines_only:
            shown = state.units.selected[self.scenario.sites] & (command == Command.BUILD_QUEUE)
            state = commands.dequeued(state, shown, arguments["build_queue_id"][0])
        call = Call(command, state.units.selected, x, y, target, arguments["queued"][0] == 1)
        state, result = self._carried_out(state, call)
        return state, jnp.where(unavailable, Result.NOT_SUPPORTED, result), unavailable

    def express(self, state: SC2State, call: Call) -> jax.Array:
        units, screen = state.units, self.screen(state)
        ready = (units.selected & call.units).any() & ~(units.selected & ~call.units).any()
        command = jnp.select(
            [
                ready | (call.command == Command.NO_OP),
                (call.units == (units.kind == Kind.MARINE)).all(),
                (call.units == selection.idle_workers(state)).all(),
            ],
            [call.command, Command.SELECT_ARMY, Command.SELECT_IDLE_WORKER],
            Command.SELECT_POINT,
        )
        # Taking the wanted units in turn gets past one that another hides.
        wanted = (jnp.cumsum(call.units) > state.steps % jnp.maximum(count(call.units), 1)).argmax()
        x, y = jnp.where(ready, call.x, units.x[wanted]), jnp.where(ready, call.y, units.y[wanted])
        pixel = screen.pixel(x, y)
        form = jnp.where(screen.holds(*pixel), self.takes("screen"), self.takes("minimap"))
        arguments = {"screen": pixel, "minimap": self.minimap.pixel(x, y), "queued": [call.queued]}
        return self._packed(command, form, {**arguments, "select_worker": [2]})

    def aimed(self, state: SC2State, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
        screen = self.screen(state)
        return screen.world(*screen.pixel(x, y))


@dataclass(frozen=True)
class RawInterface(Interface):
    """A unit is named by its row of `raw_units`. The action's `units` has a 1 for each that is commanded."""

    @cached_property
    def sizes(self) -> dict[str, tuple[int, ...]]:
        return {"world": self.world[:2], "queued": (2,), "target_unit_tag": (self.scenario.size,)}

    @property
    def spec(self) -> dict[str, specs.Spec]:
        return {"call": self.call_spec, "units": specs.Discrete(2, (self.scenario.size,))}

    def available(self, state: SC2State) -> jax.Array:
        return jnp.asarray(
            np.isin(self._commands, [Command.NO_OP, Command.MOVE_CAMERA, *commands.abilities(state)])
        )

    def mask(self, state: SC2State) -> dict[str, jax.Array]:
        obeys = jnp.stack(list(commands.abilities(state).values())).any(axis=0)
        return {"call": self._call_mask(state), "units": jnp.stack([jnp.ones_like(obeys), obeys], axis=-1)}

    def apply(self, state: SC2State, action: dict[str, jax.Array]) -> tuple[SC2State, jax.Array, jax.Array]:
        command, unavailable, arguments = self._unpacked(state, action["call"])
        target, on_unit = (
            arguments["target_unit_tag"][0],
            take(self.takes("target_unit_tag"), action["call"][0]),
        )
        x, y = self.world.world(*arguments["world"])
        x, y = jnp.where(on_unit, state.units.x[target], x), jnp.where(on_unit, state.units.y[target], y)
        unseen = on_unit & ~sight.visible(state)[target]
        command, target = jnp.where(unseen, Command.NO_OP, command), jnp.where(on_unit, target, GROUND)
        call = Call(command, action["units"] == 1, x, y, target, arguments["queued"][0] == 1)
        state, result = self._carried_out(state, call)
        result = jnp.where(unavailable, Result.NOT_SUPPORTED, jnp.where(unseen, Result.ERROR, result))
        return state, result, unavailable

    def express(self, state: SC2State, call: Call) -> dict[str, jax.Array]:
        form = self.takes("target_unit_tag") == (call.target != GROUND)
        arguments = {
            "world": self.world.pixel(call.x, call.y),
            "queued": [call.queued],
            "target_unit_tag": [call.target],
        }
        return {"call": self._packed(call.command, form, arguments), "units": call.units.astype(jnp.int32)}

    def aimed(self, state: SC2State, x: Any, y: Any) -> tuple[jax.Array, jax.Array]:
        return self.world.world(*self.world.pixel(x, y))
