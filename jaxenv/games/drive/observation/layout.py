"""The shapes and bounds of an observation."""

from typing import NamedTuple

import numpy as np

from jaxenv import specs
from jaxenv.games.drive.config import columns
from jaxenv.games.drive.config.columns import spec_of
from jaxenv.games.drive.config.vocabulary import Dynamics, Observation
from jaxenv.specs import PyTree


class Layout(NamedTuple):
    """The game's options that shape an observation, with their defaults worked out."""

    form: Observation
    dtype: np.dtype
    dynamics: Dynamics
    shows_rewards: bool
    partner_rows: int
    road_rows: int
    light_rows: int
    global_rows: int

    @property
    def spec(self) -> PyTree:
        """The spec of one player's observation."""
        ego = columns.EGO[self.dynamics] + columns.REWARD_WEIGHTS * self.shows_rewards
        tables = {
            "partners": (columns.PARTNER, self.partner_rows),
            "road": (columns.SEGMENT, self.road_rows),
            "lights": (columns.LIGHT, self.light_rows),
        }
        if self.form == "flat":
            return spec_of(sum((row * rows for row, rows in tables.values()), ego), self.dtype)
        parts = {name: spec_of(row, self.dtype, rows) for name, (row, rows) in tables.items() if rows}
        return {"ego": spec_of(ego, self.dtype), **parts}

    @property
    def global_spec(self) -> specs.Box:
        """The spec of the global observation."""
        return spec_of(columns.OBJECT, self.dtype, self.global_rows, shared=True)
