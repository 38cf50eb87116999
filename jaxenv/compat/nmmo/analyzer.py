"""The kit's results of an episode."""

import dataclasses
from collections.abc import Mapping, Sequence
from statistics import fmean

import numpy as np

from jaxenv.compat.nmmo.metrics import Metrics
from jaxenv.games.nmmo import competition_score


@dataclasses.dataclass
class TeamResult:
    policy_id: str
    alive_score: float
    defeat_score: float
    total_score: float
    time_alive: float  # the longest
    gold: float
    damage_taken: float
    n_timeout: int = 0

    @classmethod
    def names(cls) -> list[str]:
        return ["total_score", "alive_score", "defeat_score", "time_alive", "gold", "damage_taken"]


Results = Mapping[int, TeamResult]


def gen_result(
    policy_id_by_team: Mapping[int, str],
    metrics_by_team: Mapping[int, Mapping[int, Metrics]],
    n_timeout_by_team: Mapping[int, int] | None = None,
) -> dict[int, TeamResult]:
    def table(name: str) -> np.ndarray:
        return np.array([[member[name] for member in team.values()] for team in metrics_by_team.values()])

    score = competition_score(table("TimeAlive"), table("PlayerDefeats"), table("Profession"))
    figures = table("TimeAlive").max(axis=1), table("Gold").sum(axis=1), table("DamageTaken").sum(axis=1)
    return {
        team: TeamResult(policy_id_by_team[team], *own, (n_timeout_by_team or {}).get(team, 0))  # type: ignore[call-arg]
        for team, own in zip(metrics_by_team, np.array([*score, *figures], float).T.tolist(), strict=True)
    }


def avg_results(results: Sequence[Results]) -> dict[int, TeamResult]:
    def mean(team: int, name: str) -> float:
        return fmean(getattr(episode[team], name) for episode in results)

    return {
        team: dataclasses.replace(first, **{name: mean(team, name) for name in TeamResult.names()})  # type: ignore[arg-type]
        for team, first in (results[0] if results else {}).items()
    }


def topn_probs(results: Sequence[Results], n: int = 1) -> dict[int, float]:
    """Each team's share of the episodes in which fewer than `n` teams scored more."""

    def is_among_the_best(team: int, episode: Results) -> bool:
        return sum(other.total_score > episode[team].total_score for other in episode.values()) < n

    return {
        team: fmean(is_among_the_best(team, each) for each in results)
        for team in (results[0] if results else ())
    }
