"""The kit's environment."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np

from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.rows import Rows
from jaxenv.adapters.teams import Teams
from jaxenv.adapters.teams.nested import as_rows
from jaxenv.compat.nmmo import encoding
from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.metrics import Ledger, Metrics, Stat
from jaxenv.compat.nmmo.tables import kit_observations
from jaxenv.compat.nmmo.team import TeamObservation
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees

T = TypeVar("T")

ByMember: TypeAlias = dict[int, dict[int, T]]
"""`{team: {member: value}}`."""


class TeamBasedEnv:
    """One episode at a time, by team and member. Results hold only the players that they concern.

    The episode is over when `obs` is empty, and `done` says so too. At the horizon the survivors' `dones` are
    true, and their `infos` have "truncated" and "final_observation".

    Args:
        config: The settings of the episodes.
    """

    def __init__(self, config: CompetitionConfig) -> None:
        self.config = config
        self.game = config.game()
        self._games = HostBatch.of(self.game, 1, "never")
        rosters = Teams(self.game).players.tolist()
        self._seating = {team: dict(enumerate(roster)) for team, roster in enumerate(rosters)}
        self._spec = encoding.kit_spec(self.game)
        self._alive = np.zeros(self.game.players, bool)
        self._ledger: Ledger

    @property
    def done(self) -> bool:
        """Whether no episode is running."""
        return not self._alive.any()

    def reset(self, seed: int | None = None, map_id: int | None = None) -> dict[int, TeamObservation]:
        """Start an episode, and give the observations by team.

        Args:
            seed: It decides this episode and all that follow.
            map_id: The map, from 0 to `MAP_N - 1`. By default it is drawn.
        """
        rows = self._games.reset_with_seeds([seed], level_ids=map_id)
        self._ledger = Ledger(rows.obs["Inventory"])
        return self._observe(rows)

    def step(
        self, actions: Mapping[int, Mapping[int, PyTree]]
    ) -> tuple[dict[int, TeamObservation], ByMember[float], ByMember[bool], ByMember[dict[str, Any]]]:
        """Play `actions`, given as `{team: {member: action}}`, and give `(obs, rewards, dones, infos)`.

        `obs` holds the players that live on, and the other three all that lived before the step.
        """
        if self.done:
            raise RuntimeError("Call reset before the first step, and once the episode is over: see `done`")
        action = encoding.to_game(self.game, as_rows(self._spec, self._seating, self._alive, actions))
        rows = self._games.step(action).rows
        dead = ~self._alive | rows.terminated
        self._ledger.note(action["Use"]["InventoryItem"], rows.info["events"], rows.obs["Inventory"], dead)

        acted = np.flatnonzero(self._alive)
        ended = rows.terminated | rows.truncated
        rewards = self._by_member(acted, rows.reward[acted].tolist())
        dones = self._by_member(acted, ended[acted].tolist())
        infos = self._by_member(acted, self._infos(rows, acted))
        return self._observe(rows), rewards, dones, infos

    def metrices_by_team(self) -> dict[int, dict[int, Metrics]]:
        """Every player's metrics so far, by team and member. The dead keep their last equipment."""
        state = trees.index(jax.device_get(self._games.require_reset().game), 0)
        return self._by_member(np.arange(self.game.players), self._ledger.metrics(state))

    def stat_by_team(self) -> dict[int, Stat]:
        """For each team, a summary of its members' metrics so far."""
        return {team: Stat.from_metrices(own.values()) for team, own in self.metrices_by_team().items()}

    def render(self, mode: str = "rgb_array") -> np.ndarray:
        """A picture as `uint8[height, width, 3]`, whatever the `mode`."""
        return self._games.render(0)

    def close(self) -> None:
        """There is nothing to release."""

    def _infos(self, rows: Rows, players: np.ndarray) -> list[dict[str, Any]]:
        infos = {player: {"population": player // self.game.team_size} for player in players.tolist()}
        survivors = np.flatnonzero(rows.truncated)
        if survivors.size:
            final_obs = kit_observations(self.game, rows.obs, survivors)
            for player, obs in zip(survivors.tolist(), final_obs, strict=True):
                infos[player] |= {"truncated": True, "final_observation": obs}
        return list(infos.values())

    def _observe(self, rows: Rows) -> dict[int, TeamObservation]:
        """The observations in `rows`. It also notes who is alive."""
        self._alive = rows.info["active"]
        if self.done:
            return {}
        living = np.flatnonzero(self._alive)
        by_member = self._by_member(living, kit_observations(self.game, rows.obs, living))
        standings = self._standings()
        return {team: {**members, "stat": standings} for team, members in by_member.items()}  # type: ignore[dict-item]

    def _standings(self) -> dict[int, dict[str, float]]:
        """The kit's "stat", which every team sees."""
        state = self._games.require_reset().game
        team_by_member = (self.game.num_teams, self.game.team_size)
        alive = self._alive.reshape(team_by_member)
        kills = np.asarray(state.events["kill_player"]).reshape(team_by_member)
        skill_levels = np.asarray(state.players.level)[0]  # [skill, player], of the only slot
        top_levels = skill_levels.max(axis=0).reshape(team_by_member)
        return {
            team: {
                "AlivePlayers": int(alive[team].sum()),
                "PlayerDefeats": float(kills[team].sum()),
                "Profession": float(top_levels[team].mean()),
            }
            for team in self._seating
        }

    def _by_member(self, players: np.ndarray, values: Iterable[T]) -> ByMember[T]:
        grouped: ByMember[T] = {}
        for player, value in zip(players.tolist(), values, strict=True):
            team, member = divmod(player, self.game.team_size)
            grouped.setdefault(team, {})[member] = value
        return grouped
