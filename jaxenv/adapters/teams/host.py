"""One episode at a time on the host, in dicts by team and member."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jaxenv.adapters.host_batch import HostBatch
from jaxenv.adapters.rows import Rows
from jaxenv.adapters.teams.nested import Seating, as_rows
from jaxenv.adapters.teams.view import Teams
from jaxenv.core.environment import Environment
from jaxenv.core.registry import as_environment
from jaxenv.core.samplers import Sampler
from jaxenv.core.specs import PyTree
from jaxenv.kit import trees

ByMember: TypeAlias = dict[int, dict[int, PyTree]]
"""`{team: {member: value}}`."""


class TeamResults(NamedTuple):
    """What a reset or a step gives. Every member keeps its place in each dict, whoever dies."""

    obs: ByMember
    """What each member sees, in the game's `observation_spec`."""

    reward: ByMember
    """Each member's reward for this step, a `float32[]`."""

    terminated: ByMember
    """True on the one step on which the rules end the member's episode."""

    truncated: ByMember
    """True on the one step on which a limit ends it."""

    alive: ByMember
    """Whether the member's next action counts."""

    info: ByMember
    """The game's `info`, with "active" and "action_mask"."""

    team_done: dict[int, bool]
    """For each team, whether none of its members is alive."""

    team_stats: dict[int, dict[str, float]]
    """For each team, the sums of "alive", "reward" and "episode_return" over its members."""

    episode_done: bool
    """Whether every team is done."""


class TeamEnv:
    """Any game, with actions and results as `{team: {member: value}}`.

    Seats that an `Opponents` wrapper always hands over are left out, and the others keep their numbers.

    Args:
        env: An Environment, or a game's name.
        sampler: What chooses each episode's level. By default all are equally likely.
        options: The options of a game that is given by name.
    """

    seating: Seating
    """The members that the caller plays, as `{team: {member: row}}`."""

    def __init__(self, env: Environment | str, *, sampler: Sampler | None = None, **options: Any) -> None:
        self.games = HostBatch.of(as_environment(env, options), 1, "never", sampler=sampler)
        row_of = {player: row for row, player in enumerate(self.games.learners)}
        self.seating = {}
        for team, players in enumerate(Teams(self.games.env).players.tolist()):
            roster = {member: row_of[player] for member, player in enumerate(players) if player in row_of}
            if roster:
                self.seating[team] = roster
        self._alive = np.zeros(len(row_of), bool)

    def reset(self, seed: int | None = None, level: int | None = None) -> TeamResults:
        """Start an episode.

        Args:
            seed: It decides this episode and all that follow.
            level: A level id. By default the sampler chooses.
        """
        return self._results(self.games.reset_with_seeds([seed], level_ids=level))

    def step(self, actions: Mapping[int, Mapping[int, PyTree]]) -> TeamResults:
        """Play `actions`, given as `{team: {member: action}}`.

        What is left out does nothing. A malformed action raises before anything changes.
        """
        if not self._alive.any():
            raise RuntimeError("Call reset before the first step, and after episode_done")
        rows = as_rows(self.games.env.action_spec, self.seating, self._alive, actions)
        return self._results(self.games.step(rows).rows)

    def render(self) -> np.ndarray:
        """A picture as `uint8[height, width, 3]`."""
        return self.games.render(0)

    def _results(self, rows: Rows) -> TeamResults:
        def by_member(tree: PyTree) -> ByMember:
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
            team_done={team: not sums["alive"] for team, sums in stats.items()},
            team_stats=stats,
            episode_done=not self._alive.any(),
        )
