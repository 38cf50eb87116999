"""Plays teams against each other, and scores them."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from PIL import Image
from tqdm import tqdm

from jaxenv.compat.nmmo import analyzer
from jaxenv.compat.nmmo.analyzer import TeamResult
from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.team import Team, TeamObservation
from jaxenv.compat.nmmo.team_based_env import TeamBasedEnv
from jaxenv.compat.window import Window
from jaxenv.core.specs import PyTree
from jaxenv.viewer import save_gif

_log = logging.getLogger(__name__)

_TICKS_PER_PICTURE = 4  # so that a whole episode's pictures fit in memory


class RollOut:
    """Plays whole episodes between teams.

    Args:
        env_config: The settings of the episodes.
        teams: One for each of `env_config.PLAYERS`. A team's place in the list is its number.
        parallel: Whether teams act in threads. A team that raises then loses only that step.
        show_progress: Whether there is a progress bar.
    """

    def __init__(
        self,
        env_config: CompetitionConfig,
        teams: Sequence[Team],
        parallel: bool = False,
        show_progress: bool = True,
    ) -> None:
        if len(teams) != len(env_config.PLAYERS):
            raise ValueError(f"The config has {len(env_config.PLAYERS)} teams, but {len(teams)} were given")
        self.env = TeamBasedEnv(env_config)
        self.teams = list(teams)
        self.parallel = parallel
        self.show_progress = show_progress

    def reset(self, seed: int | None = None) -> dict[int, TeamObservation]:
        """Reset every team, start an episode with `seed`, and give the observations by team."""
        for team in self.teams:
            team.reset()
        return self.env.reset(seed)

    def run(
        self, n_timestep: int = 1024, n_episode: int = 1, render: bool = False, seed: int | None = None
    ) -> list[dict[int, TeamResult]]:
        """Play, print the mean results, and give those of each episode by team.

        Args:
            n_timestep: The most steps of an episode.
            n_episode: The number of episodes.
            render: Whether to show them in a window.
            seed: It decides the first episode and all that follow.
        """
        results = []
        replay_name = "replay" if self.env.config.SAVE_REPLAY is True else self.env.config.SAVE_REPLAY
        with ThreadPoolExecutor(len(self.teams)) as threads, closing(Window("Neural MMO")) as window:
            map_teams = threads.map if self.parallel else map
            for episode in range(n_episode):
                obs = self.reset(seed if episode == 0 else None)
                pictures = []
                for tick in tqdm(range(n_timestep), f"Episode {episode + 1}", disable=not self.show_progress):
                    if render and window.available:
                        window.show(Image.fromarray(self.env.render()))
                    if replay_name and tick % _TICKS_PER_PICTURE == 0:
                        pictures.append(self.env.render())
                    actions = map_teams(self._act, obs.keys(), obs.values())
                    obs, _rewards, _dones, _infos = self.env.step(dict(zip(obs, actions, strict=True)))
                    if not obs:
                        break
                if pictures:
                    save_gif(
                        pictures,
                        f"{replay_name}.gif" if n_episode == 1 else f"{replay_name}-{episode + 1}.gif",
                    )
                policy_ids = {number: team.policy_id for number, team in enumerate(self.teams)}
                results.append(analyzer.gen_result(policy_ids, self.env.metrices_by_team()))
        print(self._table(results))
        return results

    def _act(self, team: int, observations: TeamObservation) -> dict[int, PyTree]:
        try:
            return self.teams[team].act(observations)
        except Exception:
            if not self.parallel:
                raise
            _log.exception("Team %s does nothing in this step", self.teams[team].id)
            return {}

    def _table(self, results: list[dict[int, TeamResult]]) -> str:
        first_places = analyzer.topn_probs(results)
        names = TeamResult.names()
        lines = [f"{'team':32}" + "".join(f"{name:>14}" for name in (*names, "first_places"))]
        for team, mean in analyzer.avg_results(results).items():
            values = [*(getattr(mean, name) for name in names), first_places[team]]
            label = f"{self.teams[team].id} ({mean.policy_id})"
            lines.append(f"{label:32}" + "".join(f"{value:14.2f}" for value in values))
        return "\n".join(lines)
