"""Teams of scripted players."""

from collections.abc import Sequence
from typing import Any, ClassVar

from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.encoding import KitAction
from jaxenv.compat.nmmo.scripted import baselines
from jaxenv.compat.nmmo.team import Team, TeamObservation
from jaxenv.games.nmmo.bots import ROSTERS

_PLAYER_OF = {
    player.role: player for base in (baselines.Gather, baselines.Combat) for player in base.__subclasses__()
}


class ScriptedTeam(Team):
    """A team of scripted players. It takes `Team`'s arguments, and its `policy_id` is its class's name."""

    agent_klass: ClassVar[Sequence[type[baselines.Scripted]]]
    """The classes of players, which members take in turn."""

    def __init__(self, team_id: str, env_config: CompetitionConfig, **kwargs: Any) -> None:
        kwargs.setdefault("policy_id", type(self).__name__)
        super().__init__(team_id, env_config, **kwargs)
        self.reset()

    def reset(self) -> None:
        """Make a new player for each member, in `agents`."""
        classes = self.agent_klass
        self.agents = [
            classes[member % len(classes)](self.env_config, member) for member in range(self.n_player)
        ]

    def act(self, observations: TeamObservation) -> dict[int, KitAction]:
        """The action of each member in `observations`."""
        by_member = {int(member): obs for member, obs in observations.items() if member != "stat"}
        scripted = [member for member in by_member if isinstance(self.agents[member], baselines.Scripted)]
        if scripted:
            baselines.plan_together(
                [self.agents[each] for each in scripted], [by_member[each] for each in scripted]
            )
        return {member: self.agents[member](obs) for member, obs in by_member.items()}


class RandomTeam(ScriptedTeam):
    """Every member is a `Random`."""

    agent_klass = (baselines.Random,)


class ForageTeam(ScriptedTeam):
    """Every member is a `Forage`."""

    agent_klass = (baselines.Forage,)


class FisherTeam(ScriptedTeam):
    """Every member is a `Fisher`."""

    agent_klass = (baselines.Fisher,)


class HerbalistTeam(ScriptedTeam):
    """Every member is a `Herbalist`."""

    agent_klass = (baselines.Herbalist,)


class ProspectorTeam(ScriptedTeam):
    """Every member is a `Prospector`."""

    agent_klass = (baselines.Prospector,)


class CarverTeam(ScriptedTeam):
    """Every member is a `Carver`."""

    agent_klass = (baselines.Carver,)


class AlchemistTeam(ScriptedTeam):
    """Every member is an `Alchemist`."""

    agent_klass = (baselines.Alchemist,)


class MeleeTeam(ScriptedTeam):
    """Every member is a `Melee`."""

    agent_klass = (baselines.Melee,)


class RangeTeam(ScriptedTeam):
    """Every member is a `Range`."""

    agent_klass = (baselines.Range,)


class MageTeam(ScriptedTeam):
    """Every member is a `Mage`."""

    agent_klass = (baselines.Mage,)


class MixtureTeam(ScriptedTeam):
    """One member of each of the eight professions."""

    agent_klass = tuple(_PLAYER_OF[role] for role in ROSTERS["mixture_team"])


class CombatTeam(ScriptedTeam):
    """Fighters of the three styles, as in the bot `combat_team`."""

    agent_klass = tuple(_PLAYER_OF[role] for role in ROSTERS["combat_team"])
