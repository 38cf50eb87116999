"""The base of a team."""

from typing import Any, TypeAlias

from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.core.specs import PyTree

TeamObservation: TypeAlias = dict[int | str, Any]
"""`{member: observation}` for a team's living members, and under "stat" the standings of all teams."""


class Team:
    """One object plays all the members of a team.

    Args:
        team_id: Its name in the table of results.
        env_config: The settings of the episodes that it plays.
        kwargs: `policy_id` names the way that it plays, and is `team_id` by default. Others are ignored.
    """

    n_timeout: int = 0
    """The steps on which it answered too late. `RollOut` sets no limit, and leaves this 0."""

    def __init__(self, team_id: str, env_config: CompetitionConfig, **kwargs: Any) -> None:
        self.id = team_id
        self.policy_id = kwargs.get("policy_id", team_id)
        self.env_config = env_config
        self.n_player = env_config.PLAYER_N // len(env_config.PLAYERS)

    def reset(self) -> None:
        """Called before each episode."""

    def act(self, observations: TeamObservation) -> dict[int, PyTree]:
        """`{member: action}`, from `{member: observation, "stat": table}`."""
        raise NotImplementedError(f"{type(self).__name__} must implement act")
