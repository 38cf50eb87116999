"""The kit's results of an episode."""

import dataclasses
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import TypeAlias

import jax
import numpy as np

from jaxenv.compat.nmmo.metrics import Metrics
from jaxenv.games.nmmo import competition_score


@dataclasses.dataclass
class TeamResult:
    """How one team did in an episode, or on average over several."""

    policy_id: str
    """The team's `policy_id`."""

    alive_score: float
    """What its rank by survival is worth."""

    defeat_score: float
    """Half a point for each player that it killed."""

    total_score: float
    """The sum of the two scores."""

    time_alive: float
    """The longest life of a member, in ticks."""

    gold: float
    """Its members' gold together."""

    damage_taken: float
    """The damage that its members took together."""

    n_timeout: int = 0
    """The steps on which it answered too late. `RollOut` sets no limit, and leaves this 0."""

    @classmethod
    def names(cls) -> list[str]:
        """The fields that are averaged and printed."""
        return ["total_score", "alive_score", "defeat_score", "time_alive", "gold", "damage_taken"]


Results: TypeAlias = Mapping[int, TeamResult]
"""One episode's results, by team."""


def gen_result(
    policy_id_by_team: Mapping[int, str],
    metrics_by_team: Mapping[int, Mapping[int, Metrics]],
    n_timeout_by_team: Mapping[int, int] | None = None,
) -> dict[int, TeamResult]:
    """Score one episode.

    Args:
        policy_id_by_team: Each team's `policy_id`.
        metrics_by_team: What `TeamBasedEnv.metrices_by_team` gave at the episode's end.
        n_timeout_by_team: Each team's `n_timeout`. By default it is 0.
    """

    def table(name: str) -> np.ndarray:
        """`[team, member]`."""
        return np.array([[member[name] for member in team.values()] for team in metrics_by_team.values()])

    time_alive = table("TimeAlive")
    gold = table("Gold")
    damage_taken = table("DamageTaken")
    score = jax.device_get(competition_score(time_alive, table("PlayerDefeats"), table("Profession")))
    timeouts = n_timeout_by_team or {}
    return {
        team: TeamResult(
            policy_id=policy_id_by_team[team],
            alive_score=float(score.survival[index]),
            defeat_score=float(score.defeats[index]),
            total_score=float(score.total[index]),
            time_alive=float(time_alive[index].max()),
            gold=float(gold[index].sum()),
            damage_taken=float(damage_taken[index].sum()),
            n_timeout=timeouts.get(team, 0),
        )
        for index, team in enumerate(metrics_by_team)
    }


def avg_results(results: Sequence[Results]) -> dict[int, TeamResult]:
    """Each team's means over the episodes in `results`. Fields outside `names` are the first episode's."""
    if not results:
        return {}

    def averaged(team: int) -> TeamResult:
        means = {name: fmean(getattr(each[team], name) for each in results) for name in TeamResult.names()}
        return dataclasses.replace(results[0][team], **means)  # type: ignore[arg-type]

    return {team: averaged(team) for team in results[0]}


def topn_probs(results: Sequence[Results], n: int = 1) -> dict[int, float]:
    """Each team's share of the episodes in `results` in which fewer than `n` teams scored more."""
    if not results:
        return {}

    def is_among_the_best(team: int, episode: Results) -> bool:
        better_teams = sum(other.total_score > episode[team].total_score for other in episode.values())
        return better_teams < n

    return {team: fmean(is_among_the_best(team, episode) for episode in results) for team in results[0]}
