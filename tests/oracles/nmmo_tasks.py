"""Tasks and mini-games in the original, for the recorder. It runs in the original's environment."""

from nmmo import minigames
from nmmo.lib import material
from nmmo.lib.team_helper import TeamHelper
from nmmo.systems import item, skill
from nmmo.task import base_predicates, task_api
from nmmo.task.group import Group
from nmmo.task.predicate_api import make_predicate

CLASSES = {"item": item, "skill": skill, "combat_style": skill, "tile_type": material}
GAMES = {
    "race_to_center": minigames.RacetoCenter,
    "king_of_the_hill": minigames.KingoftheHill,
    "sandwich": minigames.Sandwich,
    "comm_together": minigames.CommTogether,
    "radio_raid": minigames.RadioRaid,
}


class Predicates(dict):
    """The names in a goal's text, for one subject."""

    def __init__(self, subject, target_of):
        self.subject, self.target_of = subject, target_of

    def __missing__(self, name):
        def build(**arguments):
            subject = self.subject
            for key, value in arguments.items():
                if key in CLASSES:
                    arguments[key] = getattr(CLASSES[key], value.title())
                elif key.startswith("target") and isinstance(value, str):
                    arguments[key] = self.target_of(value)
            if name in ("AllDead", "StayAlive"):
                subject = arguments.pop("target", subject)
            return make_predicate(getattr(base_predicates, name))(Group(subject), **arguments)

        return build


def tasks_for_everyone(entry, teams):
    """The original's tasks that give one entry of a curriculum to every team."""
    helper = TeamHelper(teams)
    pay = {"reward_multiplier": entry.get("reward_multiplier", 1.0)}
    kind = task_api.OngoingTask if entry.get("ongoing") else task_api.Task
    if "hold_ticks" in entry:
        kind, pay["hold_duration"] = task_api.HoldDurationTask, entry["hold_ticks"]
    tasks = []
    for team, members in teams.items():
        for subject in [members] if entry.get("reward_to") == "team" else [[each] for each in members]:
            names = Predicates(subject, lambda target, team=team: helper.get_target_agent(team, target))
            tasks.append(kind(eval(entry["goal"], {}, names), subject, **pay))
    for task in tasks:
        _note_rewards(task)
    return tasks


def _note_rewards(task):
    plain = task.compute_rewards

    def compute_rewards(state):
        rewards, infos = plain(state)
        task.last_reward = rewards[task.assignee[0]]
        return rewards, infos

    task.compute_rewards = compute_rewards


def of_each_player(tasks, read, count):
    by_player = {player: read(task) for task in tasks for player in task.assignee}
    return [by_player[player] for player in range(1, count + 1)]


def mini_game(env, name, attributes):
    class Game(GAMES[name]):
        def _set_config(self):
            super()._set_config()
            if self.config.DEATH_FOG_SPEED == 1 / 10:  # which float16 sums with a drift
                self.config.set_for_episode("DEATH_FOG_SPEED", 1 / 8)

    game = Game(env)
    vars(game).update(attributes)
    return game
