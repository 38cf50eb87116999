"""A drop-in for PufferDrive 2.0's `pufferlib.ocean.drive.drive.Drive`."""

import dataclasses
import importlib
import importlib.util
import itertools
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from jaxenv.adapters.packed import PackedBatch
from jaxenv.adapters.rows import Rows
from jaxenv.adapters.spaces import to_space
from jaxenv.core.batch import Batch
from jaxenv.core.specs import Discrete
from jaxenv.games import drive
from jaxenv.kit import require_choice, require_int

__all__ = ["Drive"]

Log: TypeAlias = list[dict[str, float]]
"""No report, or one with the means of the metrics, and their number as "n"."""

_CONTROL = {
    "control_vehicles": "vehicles",
    "control_agents": "agents",
    "control_wosac": "wosac",
    "control_sdc_only": "sdc",
}
_UNCONTROLLED = {"create_all_valid": None, "create_only_controlled": "absent"}
_CONTINUOUS = {"discrete": False, "continuous": True}
_GOAL_BEHAVIOR = {0: "respawn", 1: "new_goal", 2: "stop"}
_CONTACT_BEHAVIOR = {0: "ignore", 1: "stop", 2: "remove"}
_END_WHEN_RESPAWNED = {0: False, 1: True}
_ROW_FEATURES = 7

# PufferLib's vectorisers accept only their own class. PufferDrive brings a copy of that library with it.
_Base: Any = (
    importlib.import_module("pufferlib").PufferEnv if importlib.util.find_spec("pufferlib") else object
)


class Drive(_Base):
    """`num_agents` cars from as many scenes as that takes, in PufferLib's buffers.

    The arguments are the settings of `drive.ini`, with its defaults. `resample_frequency`, `width`, `height`
    and `human_agent_idx` have no effect.

    Args:
        map_dir: A folder of `.bin` files, or anything else that the game takes as `scenes`.
        num_maps: How many of its first scenes are played. By default all are.
        rules: "original" is PufferDrive's, and "sound" mends its faults.
        options: More options of the game, such as `reward_progress`.
    """

    emulated = False
    """It is a native environment of PufferLib."""

    done = False
    """It restarts its scenes by itself."""

    def __init__(
        self,
        *,
        num_agents: int = 1024,
        map_dir: Any = "resources/drive/binaries/training",
        num_maps: int | None = None,
        action_type: str = "discrete",
        dynamics_model: str = "classic",
        dt: float = 0.1,
        episode_length: int | None = 91,
        termination_mode: int | None = 1,
        init_steps: int = 0,
        control_mode: str = "control_vehicles",
        init_mode: str = "create_all_valid",
        max_controlled_agents: int = -1,
        goal_behavior: int = 0,
        goal_radius: float = 2.0,
        goal_speed: float = 100.0,
        goal_target_distance: float = 30.0,
        collision_behavior: int = 0,
        offroad_behavior: int = 0,
        reward_vehicle_collision: float = -0.5,
        reward_offroad_collision: float = -0.5,
        reward_goal: float = 1.0,
        reward_goal_post_respawn: float = 0.25,
        resample_frequency: int = 910,
        report_interval: int = 1,
        render_mode: Any = None,
        width: int = 1280,
        height: int = 1024,
        human_agent_idx: int = 0,
        buf: Mapping[str, np.ndarray] | None = None,
        seed: int | None = 1,
        rules: str = "original",
        **options: Any,
    ) -> None:
        self.num_agents = self.agents_per_batch = require_int("num_agents", num_agents, 1)
        self.episode_length = require_int("episode_length", episode_length or 91, 2)
        self.init_steps = require_int("init_steps", init_steps, 0, self.episode_length - 2)
        settings: dict[str, Any] = {
            "scenes": _numbered_maps(map_dir, num_maps) or map_dir,
            "rules": rules,
            "continuous": _translated("action_type", action_type, _CONTINUOUS),
            "dynamics": dynamics_model,
            "dt": dt,
            "max_steps": self.episode_length - self.init_steps - 1,  # its last step only resets
            "end_when_respawned": _translated("termination_mode", termination_mode or 0, _END_WHEN_RESPAWNED),
            "init_steps": init_steps,
            "control": _translated("control_mode", control_mode, _CONTROL),
            "uncontrolled": _translated("init_mode", init_mode, _UNCONTROLLED),
            "max_controlled": None if max_controlled_agents == -1 else max_controlled_agents,
            "goal_behavior": _translated("goal_behavior", goal_behavior, _GOAL_BEHAVIOR),
            "goal_radius": goal_radius,
            "goal_speed": goal_speed,
            "goal_target_distance": goal_target_distance,
            "collision_behavior": _translated("collision_behavior", collision_behavior, _CONTACT_BEHAVIOR),
            "offroad_behavior": _translated("offroad_behavior", offroad_behavior, _CONTACT_BEHAVIOR),
            "reward_collision": reward_vehicle_collision,
            "reward_offroad": reward_offroad_collision,
            "reward_goal": reward_goal,
            "reward_goal_post_respawn": reward_goal_post_respawn,
        }
        for name in options:
            require_choice("setting", name, [field.name for field in dataclasses.fields(drive.Drive)])
        game = _with_first_scenes(drive.Drive(**settings | options), num_maps)
        if game.observation != "flat":
            raise ValueError('PufferLib\'s buffers take only observation="flat"')

        batch = Batch(game, math.ceil(self.num_agents / game.num_players), auto_reset=False)
        self.games = PackedBatch(batch, tuple(range(game.num_players)), "same_step", self.num_agents)
        self.games.device_arrays = True  # so that the only copy is the one into the buffers
        self.games.gives_final_rows = False
        self.map_dir, self.num_maps = map_dir, game.level_store.pool_size
        self.dynamics_model, self.dt, self.render_mode = dynamics_model, dt, render_mode
        self.report_interval = require_int("report_interval", report_interval, 1)
        self.tick = 0
        self.infos: Log = []
        self._first_seed = seed
        self._totals: dict[str, float] = {}
        self._describe_rows(game)
        self._take_buffers(buf)

    @property
    def driver_env(self) -> "Drive":
        """What a policy's constructor is given, when this is also the vector environment."""
        return self

    def reset(self, seed: int | None = None) -> tuple[np.ndarray, Log]:
        """Draw new scenes. Without a `seed`, the first reset takes the constructor's."""
        seed = self._first_seed if seed is None and self.games.state is None else seed
        count = self.games.num_games
        # Workers' seeds differ by one, so adding each game's index would give them the same games.
        seeds = (
            [None] * count if seed is None else np.random.SeedSequence(seed).generate_state(count).tolist()
        )
        self.observations[:] = self.games.reset_with_seeds(seeds).obs
        self.rewards[:] = self.terminals[:] = self.truncations[:] = 0
        self.tick = 0
        self._totals = {}
        return self.observations, []

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, Log]:
        """Play `actions`, and give the buffers and the log.

        `terminals` is set at every end, since it is the only flag that PufferLib's trainer reads and the row
        then shows another car. `truncations` says which of those were at the time limit.
        """
        actions = np.asarray(actions)
        is_discrete = isinstance(self.games.action_spec, Discrete)
        has_extra_axis = is_discrete and actions.shape == self.actions.shape
        rows, before_restart, ended = self.games.step(actions[:, 0] if has_extra_axis else actions)
        self.actions[:] = actions.reshape(self.actions.shape)
        self.observations[:], self.rewards[:] = rows.obs, rows.reward
        self.terminals[:], self.truncations[:] = ended, rows.truncated
        if before_restart is not None:
            self._add_to_log(before_restart, ended)
        self.tick += 1
        return self.observations, self.rewards, self.terminals, self.truncations, self._report()

    def async_reset(self, seed: int | None = None) -> None:
        """`reset`, whose results `recv` gives."""
        _, self.infos = self.reset(seed)

    def send(self, actions: Any) -> None:
        """`step`, whose results `recv` gives."""
        *_, self.infos = self.step(actions)

    def recv(self) -> tuple[Any, ...]:
        """The observations, rewards, terminals, truncations, log, agents' ids and masks."""
        flags = self.terminals, self.truncations
        return self.observations, self.rewards, *flags, self.infos, self.agent_ids, self.masks

    def render(self) -> np.ndarray:
        """A picture of the first row's scene, `uint8[height, width, 3]`."""
        self.games.require_reset()
        return self.games.render(int(self.games.slots[0]))

    def notify(self) -> None:
        """PufferLib's vectorisers may call it, and it does nothing."""

    def close(self) -> None:
        """There is nothing to release."""

    def _describe_rows(self, game: drive.Drive) -> None:
        """The spaces, and the sizes that PufferDrive's policy reads."""
        self.single_observation_space = to_space(game.observation_spec)
        self.single_action_space = to_space(game.action_spec)
        if isinstance(game.action_spec, Discrete):
            self.single_action_space = spaces.MultiDiscrete([game.action_spec.n])
        self.observation_space = batch_space(self.single_observation_space, self.num_agents)
        self.action_space = batch_space(self.single_action_space, self.num_agents)
        self.agent_ids = np.arange(self.num_agents)

        layout = game.observation_layout
        (self.num_obs,) = game.observation_spec.shape
        self.partner_features = self.road_features = _ROW_FEATURES
        self.max_partner_objects, self.max_road_objects = layout.partner_rows, layout.road_rows
        table_rows = layout.partner_rows + layout.road_rows + layout.light_rows
        self.ego_features = self.num_obs - _ROW_FEATURES * table_rows

    def _take_buffers(self, buf: Mapping[str, np.ndarray] | None) -> None:
        """Those of a vectoriser, or else new ones."""
        if buf is None:
            count, game = self.num_agents, self.games.env
            buf = {
                "observations": np.zeros((count, self.num_obs), game.observation_spec.dtype),
                "actions": np.zeros((count, *(game.action_spec.shape or (1,))), game.action_spec.dtype),
                "rewards": np.zeros(count, np.float32),
                "terminals": np.zeros(count, bool),
                "truncations": np.zeros(count, bool),
                "masks": np.ones(count, bool),
            }
        self.observations, self.actions, self.rewards = buf["observations"], buf["actions"], buf["rewards"]
        self.terminals, self.truncations, self.masks = buf["terminals"], buf["truncations"], buf["masks"]

    def _add_to_log(self, final: Rows, ended: np.ndarray) -> None:
        """A car that the stand-in drove at first is left out, as its metrics are not the policy's alone."""
        counted = ended & (np.asarray(final.info["joined_at"]) == 0)
        sums = {name: np.asarray(values)[counted].sum() for name, values in final.info["metrics"].items()}
        for name, amount in (sums | {"n": counted.sum()}).items():
            self._totals[name] = self._totals.get(name, 0) + float(amount)

    def _report(self) -> Log:
        """As in the original, there is one whenever `num_agents` episodes have gathered."""
        count = self._totals.get("n", 0)
        if self.tick % self.report_interval or count < self.num_agents:
            return []
        means = {name: total / count for name, total in self._totals.items()}
        self._totals = {}
        completion = means["goals_reached_this_episode"] / means["goals_sampled_this_episode"]
        return [means | {"completion_rate": completion, "n": count}]


def _translated(setting: str, value: Any, meanings: Mapping[Any, Any]) -> Any:
    require_choice(setting, value, meanings)
    return meanings[value]


def _numbered_maps(map_dir: Any, num_maps: int | None) -> list[Path]:
    """The original's first files, if it is such a folder. By name, map_1000 would come before map_101."""
    if not isinstance(map_dir, str | os.PathLike) or num_maps is None:
        return []
    paths = (Path(map_dir, f"map_{number:03d}.bin") for number in range(require_int("num_maps", num_maps, 1)))
    return list(itertools.takewhile(Path.is_file, paths))


def _with_first_scenes(game: drive.Drive, num_maps: int | None) -> drive.Drive:
    available = game.level_store.count
    if num_maps is None or require_int("num_maps", num_maps, 1) == available:
        return game
    if num_maps > available:
        raise ValueError(f"num_maps is {num_maps}, but map_dir has only {available} scenes")
    return dataclasses.replace(game, pool_size=num_maps)
