"""Whole worlds: starts, restarts, rewards, observations and the scripted players."""

import dataclasses
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.nmmo import Count, Direction, Item, Material, Scripted, Task, competition_score
from jaxenv.games.nmmo.bots import ROSTERS
from jaxenv.games.nmmo.observation.compact import RIVAL, TEAMMATE
from jaxenv.games.nmmo.render import FOG, NPC_COLOURS, team_colour
from jaxenv.games.nmmo.rules import rewards
from jaxenv.games.nmmo.rules.spawning import _spawns
from jaxenv.kit import Dice
from jaxenv.testing.definition import check_types
from jaxenv.viewer import load_replay
from tests.helpers import KEY, rollout
from tests.nmmo.worlds import APART, OPTIONS, WORLD, Game

pytestmark = pytest.mark.slow

BARE = jaxenv.make(
    "nmmo",
    **OPTIONS,
    disabled=["terrain", "combat", "item", "progression", "communication"],
    observation="compact",
)
BOTS = {
    mended: jax.jit(
        jax.vmap(Scripted(WORLD, "forage", mended).act, (None, None, 0, jaxenv.StateView(None, 0, None)))
    )
    for mended in (True, False)
}


def bots_in(game, name, mended=True):
    view = jaxenv.StateView(game.state, np.arange(WORLD.players), game.params)
    return jax.device_get(
        BOTS[mended](Scripted(WORLD, name).params, None, jax.random.split(KEY, WORLD.players), view)[0]
    )


@pytest.fixture(scope="module")
def contest():
    """One learned team's seats among scripted teams, for two lineups in one batch."""
    game = jaxenv.make(
        "nmmo",
        **{**OPTIONS, "fog_onset": 5, "fog_final_size": 0, "fog_speed": 0.4, "max_steps": 30},
        reward="score",
        friendly_fire=False,
        base_damage=40,
    )
    env = jaxenv.Opponents(
        game, ["combat_team", "mixture_team", "random"], lineups=[[-1, -1, 0, 0, 0, 0], [1, 1, 2, 2, -1, -1]]
    )
    return rollout(jaxenv.Batch(env, 8), 90)[1]


def test_each_player_ends_once_and_a_world_restarts_only_when_all_have(contest):
    ends = contest.terminated | contest.truncated
    assert contest.terminated.any()
    assert contest.truncated.any()
    assert (contest.first[:, 0] == contest.done.all(axis=1)).all()
    for slot in range(8):
        episodes = np.split(ends[:, :, slot], np.flatnonzero(contest.first[:, 0, slot]) + 1)[:-1]
        assert len(episodes) >= 3
        assert all((episode.sum(axis=0) == 1).all() for episode in episodes)
    assert set(contest.info["lineup"].ravel()) == {0, 1}
    assert not contest.active[:, 2:4].any()
    assert not contest.info["invalid_action"].any()


def test_a_teams_rewards_sum_to_its_score(contest):
    assert contest.info["metrics"]["defeats"].any()
    for slot in range(8):
        end = np.flatnonzero(contest.first[:, 0, slot])[0] + 1
        figures = (
            contest.info["metrics"][name][:end, :, slot].sum(axis=0).reshape(3, 2)
            for name in ("lifetime", "defeats", "top_level")
        )
        np.testing.assert_allclose(
            contest.reward[:end, :, slot].sum(axis=0).reshape(3, 2).sum(axis=1),
            competition_score(*figures).total,
            1e-6,
        )


def test_without_friendly_fire_teammates_are_masked_and_never_hurt_each_other(contest):
    ids, attackers = (contest.obs["Entity"][..., column] for column in (0, 8))
    assert (attackers > 0).any()
    assert not ((attackers > 0) & (ids > 0) & ((attackers - 1) // 2 == (ids - 1) // 2)).any()
    is_teammate = (ids > 0) & ((ids - 1) // 2 == (ids[..., :1] - 1) // 2)
    assert not (contest.action_mask["Attack"]["Target"][..., :-1] & is_teammate).any()


def test_every_episode_has_its_own_resources(contest):
    starts = contest.obs["Tile"][:, 0][contest.first[:, 0]]
    assert len({each.tobytes() for each in starts}) > len(starts) // 2


def test_equal_teams_share_their_ranks():
    time_alive = [[100, 100], [100, 100], [100, 3], [50, 50]]
    score = competition_score(time_alive, [[1, 2], [0, 0], [0, 0], [0, 0]], [[1, 1], [1, 1], [3, 3], [9, 9]])
    assert (score.survival.tolist(), score.total.tolist()) == ([8, 8, 5, 4], [9.5, 8, 5, 4])


def test_tasks_pay_the_change_in_progress():
    game = Game(
        [(8, 16), *APART[1:]],
        tiles={(8, 16): Material.GRASS, (10, 22): Material.HERB},
        health=[100, 100, 5, 100, 100, 100],
        food=0,
    )
    before, after = game.state, game.step({0: {"Move": Direction.SOUTH}}).state
    assert rewards.REWARDS["explore"](WORLD, before, after, game.params)[0] == 1 / 8
    assert Task(Count("harvest_item", 4), on_death=-3)(WORLD, before, after, game.params).tolist() == [
        0,
        0.25,
        -3,
        0,
        0,
        0,
    ]
    with pytest.raises(ValueError, match="Did you mean 'harvest_item'"):
        Count("harvest", 4)


def test_a_users_reward_replaces_the_games():
    env = dataclasses.replace(
        BARE, reward=lambda game, before, after, params: after.players.row - before.players.row
    )
    state = jax.jit(env.begin)(KEY, jaxenv.games.nmmo.Level(np.full((32, 32), 2, np.int8), np.array(APART)))
    feedback = jax.jit(env.advance)(KEY, state, {"Move": {"Direction": np.array([0, 1, 2, 3, 4, 1])}})[1]
    assert feedback.reward.tolist() == [-1, 1, 0, 0, 0, 1]


def test_systems_that_are_off_leave_nothing_behind():
    assert (list(BARE.action_spec), sorted(BARE.observation_spec)) == (["Move"], ["Entity", "Self", "Tile"])
    state = jax.eval_shape(BARE.begin, KEY, 0)
    assert (state.npcs, state.items, state.market) == (None, None, None)
    check_types(BARE, KEY, BARE.params, "with x64 off")


@pytest.mark.parametrize(
    "system",
    [
        "terrain",
        "resource",
        "combat",
        "npc",
        "progression",
        "item",
        "equipment",
        "profession",
        "exchange",
        "communication",
    ],
)
def test_the_bots_play_with_any_system_off(system):
    game = jaxenv.make("nmmo", **OPTIONS, disabled=system.upper())
    env = jaxenv.Opponents(game, "mixture_team")
    state = jax.eval_shape(env.begin, KEY, 0)
    action = jax.tree.map(lambda spec: np.zeros(6, np.int32), env.action_spec)
    assert jax.eval_shape(env.advance, KEY, state, action)[0] == state


def test_the_compact_form_has_the_tables_rows():
    game = Game(
        [(16, 16), (16, 21), (14, 16), *APART[:3]],
        tiles={(15, 16): Material.WATER},
        items={0: [(Item.ARROW, 2, 9)]},
    ).step({2: {"Attack": (0, 1)}})
    env = dataclasses.replace(WORLD, observation="compact")
    obs = jax.jit(env.observe)(game.state)
    assert game.obs["Entity"][0, :3, 0].tolist() == [1, 3, 2]
    assert obs["Entity"][0, :3, :5].tolist() == [
        [TEAMMATE, 0, 0, 0, 90],
        [RIVAL, -2, 0, 1, 100],
        [TEAMMATE, 0, 5, 0, 100],
    ]
    assert (obs["Tile"].reshape(6, -1) == game.obs["Tile"][..., 2]).all()
    assert obs["Inventory"][0, 0].tolist() == [Item.ARROW, 2, 9, 0, 0]
    floats = env.expand_observation(obs)
    assert floats["Tile"][0, 6, 7, :3].tolist() == [1, 1, 0]
    assert not floats["Entity"][0, -1].any()


def test_spawns():
    def spawns(**options):
        return np.asarray(_spawns(jaxenv.make("nmmo", **options), Dice.of(KEY)))

    alone = spawns()
    assert (np.abs(alone - 80).max(axis=1) == 64).all()
    assert len(np.unique(alone, axis=0)) >= 127  # the list has one corner twice
    sites = np.unique(spawns(team_size=8).reshape(16, 8, 2), axis=1)[:, 0]
    assert sorted(col for row, col in sites.tolist() if row == 16) == [16 + 25, 16 + 51, 16 + 76, 16 + 102]
    assert spawns(preset="competition2022")[[0, 1, 7, 8]].tolist() == [[16, 24], [16, 26], [16, 38], [16, 56]]


def test_a_frame_shows_teams_npcs_and_fog():
    game = Game(APART, npcs=[(15, 15, 0)], numbers={"fog_onset": 1, "fog_final_size": 2})
    clear, foggy = (WORLD.render(game.state.replace(steps=tick), params=game.params) for tick in (0, 30))
    colours = set(map(tuple, clear.reshape(-1, 3).tolist()))
    assert {team_colour(0), team_colour(1), team_colour(2), NPC_COLOURS[3]} <= colours
    assert np.abs(foggy[40, 320] - FOG).sum() < np.abs(clear[40, 320] - FOG).sum() / 3
    assert (foggy[330, 330] == clear[330, 330]).all()


def test_a_stored_replay_still_plays():
    replay = load_replay(Path(__file__).parent / "replays" / "format_1.replay")
    *_, last = replay.moments()
    assert (replay.steps, last.state.done.all()) == (40, True)
    assert last.state.events["harvest_item"].sum() > 0


def test_a_hungry_bot_forages_and_a_fed_one_gathers():
    tiles = {(16, 13): Material.FOLIAGE, (18, 16): Material.ORE, (16, 18): Material.FISH}
    game = Game(tiles=tiles, food=[20, 100, 100, 100, 100, 100])
    steps = [
        bots_in(game, name)["Move"]["Direction"][player]
        for name, player in (("prospector", 0), ("prospector", 1), ("fisher", 1))
    ]
    assert steps == [Direction.WEST, Direction.SOUTH, Direction.EAST]


def test_a_bot_wears_the_best_sells_the_rest_and_buys_what_it_lacks():
    action = bots_in(
        Game(items={0: [Item.ROD, Item.SPEAR], 1: [(Item.BOW, 1, 1, False, 1), (Item.HAT, 1, 1, False, 1)]}),
        "melee",
    )
    assert [
        action[kind][name][0]
        for kind, name in (("Use", "InventoryItem"), ("Sell", "InventoryItem"), ("Buy", "MarketItem"))
    ] == [1, 0, 1]


def test_the_defects_are_mended_unless_they_are_wanted():
    game = Game(
        [(16, 16), (16, 15), (17, 17), *APART[:3]],
        health=[40] + [100] * 5,
        attacker_id=[3] + [0] * 5,
        items={0: [Item.HAT, Item.POTION]},
    )
    mended, original = (bots_in(game, "melee", each) for each in (True, False))
    assert mended["Move"]["Direction"][0] in (Direction.NORTH, Direction.WEST)
    assert original["Move"]["Direction"][0] in (Direction.SOUTH, Direction.EAST)
    assert [each["Use"]["InventoryItem"][0] for each in (mended, original)] == [1, 0]
    assert [game.obs["Entity"][1, each["Attack"]["Target"][1], 0] for each in (mended, original)] == [3, 1]


def test_the_teams_have_the_kits_members():
    assert [role.name[:3] for role in ROSTERS["combat_team"]] == ["MEL"] * 3 + ["RAN"] * 3 + ["MAG"] * 2
    assert [role.name[:3] for role in ROSTERS["mixture_team"]] == [
        "FIS",
        "HER",
        "PRO",
        "CAR",
        "ALC",
        "MEL",
        "RAN",
        "MAG",
    ]
