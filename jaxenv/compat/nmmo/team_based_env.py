"""The kit's environment."""

from typing import Any

import jax
import numpy as np

from jaxenv.adapters.rows import HostBatch, Rows
from jaxenv.adapters.teams import Teams
from jaxenv.adapters.teams.nested import as_rows
from jaxenv.compat.nmmo import encoding
from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.metrics import Ledger, Metrics, Stat
from jaxenv.compat.nmmo.tables import kit_observations
from jaxenv.kit import trees

ByMember = dict[int, dict[Any, Any]]


class TeamBasedEnv:
    """Results hold only the players that they concern, as the kit's do.

    The episode is over when `obs` is empty, and `done` says so too. At the horizon the survivors' `dones` are
    true, and their `infos` have "truncated" and "final_observation".
    """

    def __init__(self, config: CompetitionConfig) -> None:
        self.config, self.game = config, config.game()
        self._games = HostBatch.of(self.game, 1, "never")
        rosters = Teams(self.game).players.tolist()
        self._seating = {team: dict(enumerate(roster)) for team, roster in enumerate(rosters)}
        self._spec, self._alive = encoding.kit_spec(self.game), np.zeros(self.game.players, bool)
        self._ledger: Ledger

    @property
    def done(self) -> bool:
        return not self._alive.any()

    def reset(self, seed: int | None = None, map_id: int | None = None) -> ByMember:
        rows = self._games.reset_with_seeds([seed], level_ids=map_id)
        self._ledger = Ledger(rows.obs["Inventory"])
        return self._observe(rows)

    def step(self, actions: Any) -> tuple[ByMember, ByMember, ByMember, ByMember]:
        if self.done:
            raise RuntimeError("Call reset before the first step, and once the episode is over: see `done`")
        action = encoding.to_game(self.game, as_rows(self._spec, self._seating, self._alive, actions))
        rows, acted = self._games.step(action)[0], np.flatnonzero(self._alive)
        gone = ~self._alive | rows.terminated
        self._ledger.note(action["Use"]["InventoryItem"], rows.info["events"], rows.obs["Inventory"], gone)

        infos: dict[int, dict[str, Any]] = {
            player: {"population": player // self.game.team_size} for player in acted.tolist()
        }
        if (survivors := np.flatnonzero(rows.truncated)).size:
            for player, obs in zip(
                survivors.tolist(), kit_observations(self.game, rows.obs, survivors), strict=True
            ):
                infos[player] |= {"truncated": True, "final_observation": obs}
        results = (
            rows.reward[acted].tolist(),
            (rows.terminated | rows.truncated)[acted].tolist(),
            infos.values(),
        )
        rewards, dones, by_member = (self._by_member(acted, each) for each in results)
        return self._observe(rows), rewards, dones, by_member

    def metrices_by_team(self) -> dict[int, dict[int, Metrics]]:
        """The dead are included. Their equipment is what they last saw of it."""
        state = trees.index(jax.device_get(self._games.require_reset().game), 0)
        return self._by_member(np.arange(self.game.players), self._ledger.metrics(state))

    def stat_by_team(self) -> dict[int, Stat]:
        return {team: Stat.from_metrices(own.values()) for team, own in self.metrices_by_team().items()}

    def render(self, mode: str = "rgb_array") -> np.ndarray:
        return self._games.render(0)

    def close(self) -> None:
        """There is nothing to release."""

    def _observe(self, rows: Rows) -> ByMember:
        self._alive = rows.info["active"]
        if self.done:
            return {}
        state, living = self._games.require_reset().game, np.flatnonzero(self._alive)
        kills, levels = jax.device_get((state.events["kill_player"], state.players.level))
        alive, kills, levels = (
            each.reshape(self.game.num_teams, -1) for each in (self._alive, kills, levels.max(axis=1))
        )
        stat = {
            team: {
                "AlivePlayers": int(alive[team].sum()),
                "PlayerDefeats": float(kills[team].sum()),
                "Profession": float(levels[team].mean()),
            }
            for team in self._seating
        }
        by_member = self._by_member(living, kit_observations(self.game, rows.obs, living))
        return {team: {**own, "stat": stat} for team, own in by_member.items()}

    def _by_member(self, players: np.ndarray, values: Any) -> ByMember:
        grouped: ByMember = {}
        for player, value in zip(players.tolist(), values, strict=True):
            team, member = divmod(player, self.game.team_size)
            grouped.setdefault(team, {})[member] = value
        return grouped
