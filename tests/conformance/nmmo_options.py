"""A recording's config as our options."""

from jaxenv.compat.nmmo2.fields import CONVERTED, RENAMED, game_options
from jaxenv.games.nmmo import NMMO

DEFAULTS = {field: getattr(NMMO, option) for field, option in RENAMED.items()} | CONVERTED


def options_for(config):
    """By the drop-in's own translation. A recording holds its map, and the outcomes of all draws."""
    teams = list((config["TEAMS"] or {0: [1]}).values())
    assert teams == [
        list(range(1 + k * len(teams[0]), 1 + (k + 1) * len(teams[0]))) for k in range(len(teams))
    ]
    return {**game_options(DEFAULTS | config), "map": "generated", "team_size": len(teams[0])}


def task_options_for(meta):
    """For a recording of our own that has tasks, or is of a mini-game with changed attributes."""
    if meta.get("tasks"):
        return {"tasks": meta["tasks"], "mended_tasks": False, "keep_deeds": True}
    if not meta.get("game"):
        return {}
    options = {"preset": meta["game"]}
    for attribute, value in meta["game_attributes"].items():
        options |= {
            "survival_crit": {"earliest_win": value},
            "_inner_npc_num": {"inner_npcs": value},
            "team_within_dist": {"tasks": {"goal": f"AllMembersWithinRange({value})", "reward_to": "team"}},
            "_goal_num_npc": {"tasks": {"goal": f"DefeatEntity(npc, 0, {value})", "reward_to": "team"}},
        }.get(attribute, {})
    return options
