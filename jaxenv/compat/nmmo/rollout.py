"""Plays teams against each other, and scores them."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image
from tqdm import tqdm

from jaxenv.compat.nmmo import analyzer
from jaxenv.compat.nmmo.analyzer import TeamResult
from jaxenv.compat.nmmo.config import CompetitionConfig
from jaxenv.compat.nmmo.team import Team
from jaxenv.compat.nmmo.team_based_env import TeamBasedEnv
from jaxenv.compat.window import Window

_log = logging.getLogger(__name__)


class RollOut:
    """A team's place in `teams` is its number. In `parallel`, a team that raises loses only that step."""

    def __init__(
        self,
        env_config: CompetitionConfig,
        teams: Sequence[Team],
        parallel: bool = False,
        show_progress: bool = True,
    ) -> None:
        if len(teams) != len(env_config.PLAYERS):
            raise ValueError(f"The config has {len(env_config.PLAYERS)} teams, but {len(teams)} were given")
        self.env, self.teams = TeamBasedEnv(env_config), list(teams)
        self.parallel, self.show_progress = parallel, show_progress

    def reset(self, seed: int | None = None) -> dict[int, Any]:
        for team in self.teams:
            team.reset()
        return self.env.reset(seed)

    def run(
        self, n_timestep: int = 1024, n_episode: int = 1, render: bool = False, seed: int | None = None
    ) -> list[dict[int, TeamResult]]:
        """Prints the mean results, and returns those of each episode."""
        results, window = [], Window("Neural MMO")
        with ThreadPoolExecutor(len(self.teams)) as threads:
            for episode in range(n_episode):
                obs = self.reset(None if episode else seed)
                for _ in tqdm(range(n_timestep), f"Episode {episode + 1}", disable=not self.show_progress):
                    if render and window.available:
                        window.show(Image.fromarray(self.env.render()))
                    actions = (threads.map if self.parallel else map)(self._act, obs, obs.values())
                    obs = self.env.step(dict(zip(obs, actions, strict=True)))[0]
                    if not obs:
                        break
                policies = dict(enumerate(team.policy_id for team in self.teams))
                results.append(analyzer.gen_result(policies, self.env.metrices_by_team()))
        window.close()
        print(self._table(results))
        return results

    def _act(self, team: int, observations: dict[Any, Any]) -> Any:
        try:
            return self.teams[team].act(observations)
        except Exception:
            if not self.parallel:
                raise
            _log.exception("Team %s does nothing in this step", self.teams[team].id)
            return {}

    def _table(self, results: list[dict[int, TeamResult]]) -> str:
        firsts, names = analyzer.topn_probs(results), TeamResult.names()
        lines = [f"{'team':32}" + "".join(f"{name:>14}" for name in (*names, "first_places"))]
        for team, mean in analyzer.avg_results(results).items():
            figures = *(getattr(mean, name) for name in names), firsts[team]
            label = f"{self.teams[team].id} ({mean.policy_id})"
            lines.append(f"{label:32}" + "".join(f"{figure:14.2f}" for figure in figures))
        return "\n".join(lines)
