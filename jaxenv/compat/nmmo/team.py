"""The base of a team."""

from typing import Any

from jaxenv.compat.nmmo.config import CompetitionConfig


class Team:
    """One object plays all the members of a team."""

    n_timeout: int = 0

    def __init__(self, team_id: str, env_config: CompetitionConfig, **kwargs: Any) -> None:
        self.id, self.policy_id = team_id, kwargs.get("policy_id", team_id)
        self.env_config, self.n_player = env_config, env_config.PLAYER_N // len(env_config.PLAYERS)

    def reset(self) -> None:
        """Called before each episode."""

    def act(self, observations: dict[Any, Any]) -> dict[int, Any]:
        """`{member: action}`, from `{member: observation, "stat": table}`."""
        raise NotImplementedError(f"{type(self).__name__} must implement act")
