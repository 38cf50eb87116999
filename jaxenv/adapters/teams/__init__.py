"""Any game by team and member: `Teams` inside `jit`, and `TeamEnv` on the host."""

from jaxenv.adapters.teams.host import TeamEnv, TeamResults
from jaxenv.adapters.teams.view import Teams, TeamStep

__all__ = ["TeamEnv", "TeamResults", "TeamStep", "Teams"]
