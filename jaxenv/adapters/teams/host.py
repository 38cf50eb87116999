"""One game on the host, in dicts by team and member."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxenv.adapters.rows import HostBatch, Rows
from jaxenv.adapters.teams.nested import Seating, as_rows
from jaxenv.adapters.teams.view import Teams
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.kit import trees

ByMember: TypeAlias = dict[int, dict[int, Any]]


class TeamResults(NamedTuple):
    """Every member keeps its place in each dict, whoever dies."""

    obs: ByMember
    reward: ByMember
    terminated: ByMember  # true on the one step that ends the member
    truncated: ByMember  # likewise, at the time limit
    alive: ByMember  # its next action counts
    info: ByMember  # the game's figures, and "action_mask"
    team_done: dict[int, bool]
    team_stats: dict[int, dict[str, float]]  # "alive", and the sums "reward" and "episode_return"
    episode_done: bool


class TeamEnv:
    """`env` is an Environment, or a game's name followed by its options.

    Seats that an `Opponents` wrapper always hands over are left out, and the others keep their numbers.
    """

    def __init__(self, env: Environment | str, *, sampler: Sampler | None = None, **options: Any) -> None:
        self.games = HostBatch.of(as_environment(env, options), 1, "never", sampler=sampler)
        rows = {player: row for row, player in enumerate(self.games.learners)}
        rosters = (
            {member: rows[player] for member, player in enumerate(roster) if player in rows}
            for roster in Teams(self.games.env).players.tolist()
        )
        self.seating: Seating = {team: roster for team, roster in enumerate(rosters) if roster}
        self._alive = np.zeros(len(rows), bool)

    def reset(self, seed: int | None = None, level: int | None = None) -> TeamResults:
        return self._results(self.games.reset_with_seeds([seed], level_ids=level))

    def step(self, actions: Mapping[int, Mapping[int, Any]]) -> TeamResults:
        """What is left out does nothing. A malformed action raises before anything changes."""
        if not self._alive.any():
            raise RuntimeError("Call reset before the first step, and after episode_done")
        rows = as_rows(self.games.env.action_spec, self.seating, self._alive, actions)
        return self._results(self.games.step(rows)[0])

    def render(self) -> np.ndarray:
        return self.games.render(0)

    def _results(self, rows: Rows) -> TeamResults:
        def by_member(tree: Any) -> ByMember:
            return {
                team: {member: trees.index(tree, row) for member, row in roster.items()}
                for team, roster in self.seating.items()
            }

        self._alive = rows.info["active"].copy()
        summed = {"alive": self._alive, "reward": rows.reward, "episode_return": rows.info["episode_return"]}
        stats = {
            team: {name: column[list(roster.values())].sum().item() for name, column in summed.items()}
            for team, roster in self.seating.items()
        }
        return TeamResults(
            obs=by_member(rows.obs),
            reward=by_member(rows.reward),
            terminated=by_member(rows.terminated),
            truncated=by_member(rows.truncated),
            alive=by_member(rows.info["active"]),
            info=by_member(rows.info),
            team_done={team: not own["alive"] for team, own in stats.items()},
            team_stats=stats,
            episode_done=not self._alive.any(),
        )
