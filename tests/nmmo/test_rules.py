"""Each rule on a position whose outcome is known, and the original's episodes on maps of our own."""

import heapq
import mmap
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv.core import sampling
from jaxenv.games.nmmo import Cause, Direction, Item, Kind, Level, Material, Skill, Style
from jaxenv.games.nmmo.rules.combat import _damage_table
from jaxenv.games.nmmo.rules.pursuit import first_steps
from jaxenv.kit import code_path
from tests.conformance.nmmo_trace import assert_replays
from tests.helpers import KEY
from tests.marks import long_except
from tests.nmmo.worlds import APART, WORLD, Game

MELEE = Style.MELEE
RECORDINGS = {path.stem: path for path in sorted(Path(__file__).parent.glob("recordings/*.npz"))}

# `tests/conformance` has teams and hostile NPCs too, but none of what these have.
IN_EVERY_RUN = "no_items", "odd_numbers", "every_task", "race_to_center"


@pytest.mark.parametrize("name", long_except(RECORDINGS, *IN_EVERY_RUN))
@pytest.mark.slow
def test_the_originals_episode_replays(name):
    assert_replays(RECORDINGS[name])


def test_who_never_eats_or_drinks_dies_at_tick_25_with_one_flag():
    game = Game(
        APART, tiles={(10, 10): Material.FOLIAGE, (10, 11): Material.WATER}, numbers={"foliage_regrowth": 1}
    )
    steps = [game.step().ts for _ in range(40)]
    assert np.argwhere([ts.terminated for ts in steps]).tolist() == [[24, player] for player in range(1, 6)]
    assert np.argwhere([ts.truncated for ts in steps]).tolist() == [[39, 0]]
    assert steps[24].info["cause"].tolist() == [Cause.NONE] + [Cause.HUNGER] * 5
    np.testing.assert_allclose(sum(ts.reward for ts in steps), [1] + [24 / 40 - 1] * 5, 1e-5)
    assert sum(ts.info["metrics"]["lifetime"] for ts in steps).tolist() == [40] + [25] * 5


def test_the_last_observation_is_real_and_later_ones_are_blank():
    game = Game(health=[5] + [100] * 5, food=50).step({1: {"Attack": (MELEE, 1)}})
    assert game.obs["Entity"][0, 0, [0, 12]].tolist() == [1, 0]
    assert 1 not in game.obs["Entity"][1, :, 0]
    assert game.mask["Move"]["Direction"][0].tolist() == [False] * 4 + [True]
    assert not game.step().obs["Entity"][0].any()


def test_the_lowest_player_gets_a_shared_tile_and_fishing_empties_every_neighbour():
    tiles = {(16, 16): Material.ORE, (15, 16): Material.FISH, (17, 16): Material.FISH}
    game = Game(
        tiles=tiles, items={0: [(Item.PICKAXE, 1, 1, True)]}, numbers={"ore_regrowth": 0, "fish_regrowth": 0}
    ).step()
    assert game.obs["Inventory"][0, :, [1, 3]].T.tolist() == [
        [Item.PICKAXE, 1],
        [Item.RATION, 1],
        [Item.WHETSTONE, 2],
    ]
    assert game.carried(1) == []
    assert game.state.tiles[15:18, 16].tolist() == [Material.OCEAN, Material.SLAG, Material.OCEAN]
    assert [game.experience[skill][0] for skill in (Skill.FISHING, Skill.PROSPECTING)] == [30, 15]


def test_tiles_regrow_and_weapons_drop_at_their_rates():
    tiles = {(row, col): Material.STUMP for row in range(10, 23) for col in range(10, 23)} | dict.fromkeys(
        APART[:4], Material.TREE
    )
    keys = jax.random.split(jax.random.key(1), 60)
    games = [
        Game(APART, tiles, numbers={"tree_regrowth": 0.1, "weapon_drop": 0.3}).step(key=key) for key in keys
    ]
    assert np.mean([each.state.tiles[10:23, 10:23] == Material.TREE for each in games]) == pytest.approx(
        0.1, abs=0.01
    )
    assert np.mean([(each.state.items.type == Item.SPEAR).sum() / 4 for each in games]) == pytest.approx(
        0.3, abs=0.09
    )


def test_of_two_who_could_kill_each_other_the_later_dies_and_loot_is_passed_on():
    game = Game(
        health=10,
        food=50,
        gold=[1, 2, 4, 0, 0, 0],
        items={0: [Item.HAT], 1: [(Item.ARROW, 1, 7)], 2: [(Item.ARROW, 1, 2)]},
    )
    game.step({0: {"Attack": (MELEE, 2)}, 1: {"Attack": (MELEE, 1)}, 2: {"Attack": (MELEE, 1)}})
    assert game.ts.terminated.tolist() == [True, True] + [False] * 4
    assert game.gold[2] == 7
    assert game.carried(2) == [(Item.HAT, 1), (Item.ARROW, 9)]
    assert game.ts.info["events"]["kill_player"].tolist() == [1, 0, 1, 0, 0, 0]


def test_an_attack_makes_its_style_the_attackers_weakness_for_later_attacks_only():
    game = Game().step(
        {0: {"Attack": (Style.MAGE, 2)}, 1: {"Attack": (MELEE, 6)}, 2: {"Attack": (Style.MAGE, 2)}}
    )
    assert game.health[1] == 100 - 10 - 17


def test_ammunition_counts_to_its_last_unit_and_a_fight_locks_items_for_three_steps():
    game = Game(items={0: [(Item.WHETSTONE, 1, 1, True), Item.POTION]}).step({0: {"Attack": (MELEE, 2)}})
    assert game.damage[1] == 25
    assert [game.step({0: {"Use": 0}}).carried(0) for _ in range(4)] == [[(Item.POTION, 1)]] * 3 + [[]]


def test_the_ratio_formula_rounds_as_float64_does():
    assert _damage_table("ratio", 1.5, 0.25).reshape(2, 512, 512)[0, 22, 7] == 14


def test_a_listing_lasts_three_steps_and_goes_to_one_buyer_at_random():
    game = Game(items={0: [Item.HAT]}).step({0: {"Sell": (0, 4)}})
    assert [game.obs["Market"][0, 15]] + [game.step().obs["Market"][0, 15] for _ in range(3)] == [5, 5, 5, 0]
    winners = set()
    for key in jax.random.split(jax.random.key(2), 24):
        game = Game(items={0: [(Item.HAT, 1, 1, False, 1)]}).step(
            {each: {"Buy": 0} for each in range(4)}, key
        )
        (winner,) = [player for player in range(6) if game.carried(player)]
        assert (game.gold[0], game.gold[winner]) == (2, 0)
        winners.add(winner)
    assert winners == {1, 2, 3}


def test_gifts_are_played_in_order_and_a_refilled_slot_is_not_the_one_that_was_meant():
    full = [Item.TOP] * 3
    game = Game(gold=[5, 0, 0, 0, 0, 0], items={0: [Item.HAT], 1: full, 2: [Item.BOW]})
    game.step(
        {
            0: {"Give": (0, 2), "GiveGold": (4, 2)},  # its hat finds no room yet
            1: {"Give": (0, 4), "GiveGold": (4, 3), "Destroy": 0},
            2: {"Give": (0, 2)},
        }
    )
    assert game.gold[:3] == [0, 0, 5]
    assert [game.carried(player) for player in range(4)] == [
        [(Item.HAT, 1)],
        [(Item.TOP, 1), (Item.TOP, 1), (Item.BOW, 1)],
        [],
        [(Item.TOP, 1)],
    ]


def test_what_does_not_fit_in_a_table_is_counted():
    game = Game(
        npcs=[(12, 12, 0), (12, 20, 0), (20, 12, 0)],
        items={key: [(Item.HAT, 1, 1, False, 1)] for key in range(3)},
    ).step()
    assert game.ts.info["entities_left_out"].tolist() == [1] * 6
    assert game.ts.info["listings_left_out"] == 1


@pytest.mark.parametrize(("players", "accelerator"), [(20, False), (700, False), (150, True)])
def test_views_list_who_is_near_and_then_who_is_in_sight(players, accelerator):
    env = jaxenv.make("nmmo", players=players, map_center=40, disabled=["terrain", "npc", "item"])
    rng = np.random.default_rng(players)
    places = env.map_border + rng.integers(0, 20 + players // 35, (players, 2), np.int32)
    level = Level(np.full((env.map_size,) * 2, Material.GRASS, np.int8), places)
    with code_path(accelerator=accelerator):
        state = env.reset(KEY, level=level)[0]
    apart = np.abs(places[:, None] - places).max(axis=2)
    np.fill_diagonal(apart, env.vision + 1)
    for player, view in enumerate(np.asarray(state.view)):
        near = np.flatnonzero(apart[player] <= env.reach)
        far = np.flatnonzero((apart[player] > env.reach) & (apart[player] <= env.vision))
        assert view[view >= 0].tolist() == [player, *near, *far][: env.entity_rows]
    np.testing.assert_array_equal(state.within_reach, (apart <= env.reach).sum(axis=1))


def test_fog_rounds_halves_to_even_and_spares_the_centre():
    game = Game(
        [(8, 16), (24, 16), (9, 16), (16, 16), (16, 16), (16, 16)],
        numbers={"fog_onset": 1, "fog_speed": 0.5, "fog_final_size": 2},
    )
    assert [game.step().damage[:4] for _ in range(4)] == [
        [0, 0, 0, 0],
        [0, 2, 0, 0],
        [1, 2, 0, 0],
        [2, 2, 0, 0],
    ]


def test_a_hostile_npc_hunts_the_nearest_player_and_is_replaced_on_its_ring():
    game = Game(
        [(15, 20), *APART[1:]],
        npcs=[(15, 15, 25)],
        level=np.eye(8, 6) * 9 + 1,
        numbers={"base_damage": [500] * 3},
    )
    assert game.state.npcs.kind[0] == Kind.HOSTILE
    assert [game.step().damage[0] for _ in range(3)] == [0, 0, 6]
    game.step({0: {"Attack": (MELEE, -1)}}, spawns=True)
    assert game.carried(0) == [(Item.HAT, 1), (Item.ROD, 1)]
    assert game.gold[0] == 1 + 8
    assert game.state.npcs.id.tolist() == [-2, -3, -4, -5]
    assert game.state.traits.ring[0] == 7


def plain_a_star(walkable, start, goal):
    def to_go(place):
        return abs(place[0] - goal[0]) + abs(place[1] - goal[1])

    heap, cost, first = [(0, start)], {start: 0}, {start: Direction.STAY}
    steps = {
        Direction.NORTH: (-1, 0),
        Direction.WEST: (0, -1),
        Direction.SOUTH: (1, 0),
        Direction.EAST: (0, 1),
    }
    nearest = start
    for _ in range(99):
        here = heapq.heappop(heap)[1]
        for direction, (down, right) in steps.items():
            place = here[0] + down, here[1] + right
            if walkable[place] and cost[here] + 1 < cost.get(place, 999):
                cost[place], first[place] = cost[here] + 1, direction if here == start else first[here]
                heapq.heappush(heap, (cost[place] + to_go(place), place))
                nearest = min(nearest, place, key=lambda each: (to_go(each), cost[each]))
        if goal in cost or not heap:
            return first.get(goal, Direction.STAY), "found" if goal in cost else "shut in"
    return first[nearest], "gave up"


@pytest.mark.parametrize("accelerator", [False, True])
def test_pursuit_equals_a_plain_a_star_also_where_that_gives_up(accelerator):
    rng, count = np.random.default_rng(0), 600
    walkable = np.pad(rng.random((46, 46)) > 0.36, 1)
    starts = np.argwhere(walkable[8:40, 8:40])[rng.integers(600, size=count)] + 8
    goals = starts + rng.integers(-7, 8, starts.shape)
    pairs = [
        (tuple(a), tuple(b))
        for a, b in zip(starts.tolist(), goals.tolist(), strict=True)
        if walkable[*b] and a != b
    ]
    expected, endings = zip(*(plain_a_star(walkable, *pair) for pair in pairs), strict=True)
    tiles = np.where(walkable, Material.GRASS, Material.STONE).astype(np.int8)
    with code_path(accelerator=accelerator):
        found = jax.jit(first_steps)(
            tiles, np.ones(len(pairs), bool), *np.array(pairs, np.int32).transpose(1, 2, 0)
        )
    assert set(endings) == {"found", "shut in", "gave up"}
    assert found.tolist() == list(expected)


def test_an_npc_finds_its_way_in_a_batch_with_more_tiles_than_an_int32_counts():
    worlds, size = 2000, 1056  # of the large preset
    # Pages that are never written cost no memory, and JAX takes aligned ones without a copy.
    tiles = np.frombuffer(mmap.mmap(-1, worlds * size**2), np.int8).reshape(worlds, size, size)
    tiles[-1, 500, 500:504] = Material.GRASS
    pursues = np.arange(worlds)[:, None] == worlds - 1
    start, goal = (np.broadcast_to(np.int32([[500], [col]]), (worlds, 2, 1)) for col in (500, 503))
    assert jax.jit(jax.vmap(first_steps))(tiles, pursues, start, goal)[-1, 0] == Direction.EAST


@pytest.mark.slow
def test_an_accelerators_code_plays_exactly_as_a_cpus():
    walls = {(row, col): Material.STONE for row in (13, 19) for col in range(12, 21)}
    goods = {(16, 16): Material.ORE, (15, 17): Material.FISH, (17, 16): Material.FOLIAGE}
    position = {
        "tiles": walls | goods,
        "npcs": [(11, 16, 9), (21, 15, 9), (15, 15, 9), (17, 17, 9)],
        "items": {player: [(Item.ARROW, 1, 300), (Item.HAT + player, 1, 1, False, 2)] for player in range(6)},
        "numbers": {"combat_lock": 0, "base_damage": [30] * 3},
    }
    game = Game(**position, gold=9)
    hostile = game.state.npcs._replace(kind=np.full(WORLD.npcs, Kind.HOSTILE, np.int32))
    sample, inputs, expected = jax.jit(lambda key, mask: sampling.sample(WORLD, key, mask)), [], []
    for keys in jax.random.split(KEY, (12, 8)):
        state, mask = game.state.replace(npcs=hostile), game.mask
        for key in keys:
            inputs.append((key, state, sample(key, mask)))
            state, ts = WORLD.step(*inputs[-1], params=game.params)
            expected.append((state, ts))
            mask = ts.action_mask

    with code_path(accelerator=True):
        step = jax.jit(jax.vmap(lambda *each: WORLD.step(*each, params=game.params)))
        found = step(*jax.tree.map(lambda *leaves: jnp.stack(leaves), *inputs))
    expected = jax.tree.map(lambda *leaves: np.stack(leaves), *expected)
    jax.tree.map(np.testing.assert_array_equal, found, expected)
    state, ts = expected
    assert (state.traits.target >= 0).mean() > 0.3
    for event in ("harvest_item", "buy_item", "give_item", "give_gold", "loot_item", "kill_player"):
        assert ts.info["events"][event].any(), event


def test_a_token_stays_until_it_is_replaced_and_reaches_only_the_team():
    game = Game(APART).step({1: {"Comm": 6}}).step({1: {"Comm": WORLD.tokens}})
    assert game.obs["Communication"][0, :3].tolist() == [[1, 10, 10, 0], [2, 10, 22, 7], [0, 0, 0, 0]]
    assert not game.obs["Communication"][2, :, 3].any()
