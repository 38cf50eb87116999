"""Teams of scripted players."""

from collections.abc import Sequence
from typing import Any, ClassVar

from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.scripted import baselines
from jaxenv.compat.nmmo.team import Team
from jaxenv.games.nmmo.bots import ROSTERS

_PLAYER_OF = {player.role: player for player in baselines.Scripted.__subclasses__()}


class ScriptedTeam(Team):
    """Members take the classes of `agent_klass` in turn."""

    agent_klass: ClassVar[Sequence[type[baselines.Scripted]]]

    def __init__(self, team_id: str, env_config: CompetitionConfig, **kwargs: Any) -> None:
        super().__init__(team_id, env_config, **{"policy_id": type(self).__name__, **kwargs})
        self.reset()

    def reset(self) -> None:
        classes = self.agent_klass
        self.agents = [
            classes[member % len(classes)](self.env_config, member) for member in range(self.n_player)
        ]

    def act(self, observations: dict[Any, Any]) -> dict[int, Any]:
        own = {member: obs for member, obs in observations.items() if member != "stat"}
        players = [self.agents[member] for member in own]
        if players and all(type(player).__call__ is baselines.Scripted.__call__ for player in players):
            return dict(zip(own, baselines.act_together(players, list(own.values())), strict=True))
        return {member: self.agents[member](obs) for member, obs in own.items()}


class RandomTeam(ScriptedTeam):
    agent_klass = (baselines.Random,)


class ForageTeam(ScriptedTeam):
    agent_klass = (baselines.Forage,)


class FisherTeam(ScriptedTeam):
    agent_klass = (baselines.Fisher,)


class HerbalistTeam(ScriptedTeam):
    agent_klass = (baselines.Herbalist,)


class ProspectorTeam(ScriptedTeam):
    agent_klass = (baselines.Prospector,)


class CarverTeam(ScriptedTeam):
    agent_klass = (baselines.Carver,)


class AlchemistTeam(ScriptedTeam):
    agent_klass = (baselines.Alchemist,)


class MeleeTeam(ScriptedTeam):
    agent_klass = (baselines.Melee,)


class RangeTeam(ScriptedTeam):
    agent_klass = (baselines.Range,)


class MageTeam(ScriptedTeam):
    agent_klass = (baselines.Mage,)


class MixtureTeam(ScriptedTeam):
    agent_klass = tuple(map(_PLAYER_OF.__getitem__, ROSTERS["mixture_team"]))


class CombatTeam(ScriptedTeam):
    agent_klass = tuple(map(_PLAYER_OF.__getitem__, ROSTERS["combat_team"]))
