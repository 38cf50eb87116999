import pickle
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.core.policies import StateView
from jaxenv.games.microrts import ActionType, GridLabels, InnerAction, RandomMaps
from jaxenv.games.microrts.bots.search import NO_STEP, Route, continue_search, start_search
from jaxenv.games.microrts.config.units import ACTION_SIZES
from jaxenv.games.microrts.levels.built_in import bases_workers
from jaxenv.games.microrts.state import words
from jaxenv.kit import code_path, repeat_while
from jaxenv.training import play_matches
from tests.conformance.microrts_recorded_games import SIMPLE_BOTS, read_games, replay_and_compare
from tests.helpers import KEY, assert_trees_equal
from tests.marks import long_case
from tests.microrts.positions import BARRACKS, BASE, DOWN, HEAVY, LEFT, LIGHT, RIGHT, UP, WORKER, Game, move

pytestmark = pytest.mark.slow

WAIT, MOVE, HARVEST, RETURN, PRODUCE, ATTACK = ActionType
RUSHES = ["worker_rush", "light_rush", "heavy_rush", "ranged_rush"]


@pytest.mark.parametrize(
    ("name", "impl"), [long_case("rushes", "jax"), ("rushes_in_fog", "jax"), ("rushes_in_fog", "warp")]
)
def test_the_originals_rushes_are_reproduced_action_for_action(name, impl):
    games = read_games(Path(__file__).with_name("recordings") / f"{name}.jsonl.gz")
    replay_and_compare(games, SIMPLE_BOTS, fog="stale" if games[0].get("fog") else "off", impl=impl)


@partial(jax.jit, static_argnums=0)
def act(policy, params, memory, key, state):
    return policy.act(params, memory, key, StateView(state, np.int32(0), None))


def orders_of(name, game, memory=None):
    """Player 0's orders by (x, y): the action type, its parameter, and a product if there is one."""
    bot = game.env.bot(name)
    # All rushes are one program with different params.
    program = game.env.bot("worker_rush") if name.endswith("rush") else bot
    plane, game.memory = jax.device_get(act(program, bot.params, memory or bot.init(KEY), KEY, game.state))
    game.action = InnerAction(
        np.stack([plane, 0 * plane]), np.array([True, False]), np.zeros((2, 8, 8, 7), np.int32)
    )
    orders = {}
    for y, x in np.argwhere(plane).tolist():
        action = words.ACTION.get(plane[y, x])
        fields = {WAIT: [words.TICKS_LEFT], ATTACK: [words.TARGET], PRODUCE: [words.DIRECTION, words.PRODUCT]}
        orders[x, y] = (action, *(field.get(plane[y, x]) for field in fields.get(action, [words.DIRECTION])))
    return orders


def test_passive_waits_ten_ticks():
    assert orders_of("passive", Game("wb.W")) == {(0, 0): (WAIT, 10), (1, 0): (WAIT, 10)}


def test_a_worker_rush_gathers_with_its_oldest_worker_and_attacks_with_the_rest():
    orders = orders_of("worker_rush", Game("$w.b./...w./....W"))
    assert orders == {(1, 0): (HARVEST, LEFT), (3, 0): (PRODUCE, LEFT, WORKER), (3, 1): (MOVE, DOWN)}


@pytest.mark.parametrize("picture", ["wW.b", "wW.$"], ids=["no pile", "no base"])
def test_a_worker_that_cannot_gather_fights(picture):
    assert orders_of("light_rush", Game(picture, stock=(0, 0)))[0, 0] == (ATTACK, 25)


def test_an_army_rush_trains_its_own_type_toward_the_enemy():
    orders = orders_of("heavy_rush", Game("..../$wk./b..W", stock=(2, 0)))
    assert (orders[2, 1], orders[0, 2]) == ((PRODUCE, RIGHT, HEAVY), (WAIT, 10))


def test_a_builder_walks_beside_its_first_site_and_keeps_it():
    game = Game("...../.w.../b..$W")
    assert orders_of("light_rush", game)[1, 1] == (MOVE, LEFT)
    assert orders_of("light_rush", game.step(game.action).until(10), game.memory)[0, 1] == (
        PRODUCE,
        UP,
        BARRACKS,
    )


def test_a_rush_without_a_base_builds_one():
    assert orders_of("worker_rush", Game("w.$W", stock=(10, 0)))[0, 0] == (PRODUCE, RIGHT, BASE)


def test_under_fog_only_the_scouting_rush_goes_looking():
    game = Game("l......W", fog="stale")
    assert (orders_of("light_rush", game), orders_of("po_light_rush", game)) == (
        {(0, 0): (WAIT, 10)},
        {(0, 0): (MOVE, RIGHT)},
    )


def plain_search(free, start, goal, reach):
    """The original's search with its priority queue: least cost plus heuristic, and the newest of equals."""
    queue, seen = [(0, 0, 0, start, NO_STEP)], {start}
    while queue:
        queue.sort()
        _, _, cost, (x, y), label = queue.pop(0)
        if (x - goal[0]) ** 2 + (y - goal[1]) ** 2 <= reach**2:
            return label
        for direction, cell in enumerate([(x, y - 1), (x + 1, y), (x, y + 1), (x - 1, y)]):
            if (
                cell not in seen
                and 0 <= cell[0] < free.shape[1]
                and 0 <= cell[1] < free.shape[0]
                and free[cell[::-1]]
            ):
                seen.add(cell)
                estimate = cost + 1 + abs(cell[0] - goal[0]) + abs(cell[1] - goal[1])
                queue.append((estimate, -len(seen), cost + 1, cell, direction if label == NO_STEP else label))
    return NO_STEP


def first_step(wanted, free, *route):
    route = Route(*route)
    search = start_search(wanted, free, route)
    return repeat_while(lambda search: ~search.is_over, partial(continue_search, route=route), search).step


@pytest.mark.parametrize("accelerator", [False, True])
def test_the_search_equals_a_priority_queue_on_random_mazes(accelerator):
    rng, count = np.random.default_rng(0), 400
    free, reach = rng.random((count, 9, 13)) > 0.3, rng.choice([1, 3], count)
    (x, goal_x), (y, goal_y) = rng.integers(13, size=(2, count)), rng.integers(9, size=(2, count))
    free[np.arange(count), y, x] = False
    wanted = (x - goal_x) ** 2 + (y - goal_y) ** 2 > reach**2
    with code_path(accelerator=accelerator):
        steps = jax.jit(jax.vmap(first_step))(wanted, free, y * 13 + x, goal_x, goal_y, reach).tolist()
    assert steps == [
        plain_search(free[i], (x[i], y[i]), (goal_x[i], goal_y[i]), reach[i]) for i in range(count)
    ]
    assert set(steps) == {NO_STEP, 0, 1, 2, 3}


@pytest.mark.parametrize(
    ("name", "shares"),
    [  # of wait, move, harvest and produce, from 200,000 draws of the original's classes
        ("random", [0.206, 0.514, 0.206, 0.075]),
        ("random_biased", [0.319, 0.216, 0.416, 0.049]),
        ("random_biased_single_unit", [0.542, 0.124, 0.209, 0.125]),
    ],
)
def test_a_random_bots_first_worker_order_has_the_originals_distribution(name, shares):
    env, draws = jaxenv.make("microrts"), 20_000
    state = jax.jit(env.begin)(KEY, 0)
    orders = jax.vmap(lambda key: act(env.bot(name), None, None, key, state)[0][1, 1])(
        jax.random.split(KEY, draws)
    )
    counts = np.bincount(words.ACTION.get(np.asarray(orders)))
    np.testing.assert_allclose(
        counts[[WAIT, MOVE, HARVEST, PRODUCE]] / draws, shares, atol=4 * 0.5 / np.sqrt(draws)
    )


def test_the_tactician_does_not_strike_what_will_dodge_or_is_doomed():
    game = Game("w.../W...", stock=(0, 0)).order({(0, 1): move(RIGHT)})
    assert orders_of("tactician", game)[0, 0][0] == ATTACK
    assert orders_of("tactician", game.until(5))[0, 0][0] != ATTACK
    assert [order[0] for order in orders_of("tactician", Game("lWl.B")).values()].count(ATTACK) == 1


def test_the_tactician_waits_for_a_step_that_catches_the_enemy_in_mid_stride():
    game = Game("w...W", stock=(0, 0))
    assert orders_of("tactician", game)[0, 0] == (WAIT, 1)
    assert orders_of("tactician", game.order({(4, 0): move(LEFT)}).until(10).order({(3, 0): move(LEFT)}))[
        0, 0
    ] == (MOVE, RIGHT)


def test_the_tactician_trains_soldiers():
    assert orders_of("tactician", Game("k....W", stock=(2, 0)))[0, 0] == (PRODUCE, RIGHT, LIGHT)


@pytest.mark.usefixtures("optimised")
@pytest.mark.long
def test_the_tactician_wins_nine_in_ten_against_every_rush_and_random_biased():
    opponents, games = [*RUSHES, "random_biased"], 16
    families = [[bases_workers("basesWorkers8x8")], [bases_workers("basesWorkers16x16")]]
    families.append([jax.device_get(RandomMaps(12, 12).level(level_id)) for level_id in range(games)])
    pairs = [pair for index in range(1, 6) for pair in ((0, index), (index, 0))]
    # One environment for all three, so that they share a compiled program.
    env = jaxenv.make("microrts", map=[level for family in families for level in family])
    for first, family in enumerate(families):
        level_ids = first + np.arange(games) % len(family)
        outcome = play_matches(env, ["tactician", *opponents], pairs, games, KEY, level_ids=level_ids).outcome
        wins = (outcome.reshape(5, 2, games) * np.array([[1], [-1]]) > 0).mean(axis=(1, 2))
        assert wins.min() >= 0.9, dict(zip(opponents, wins, strict=True))


@pytest.mark.parametrize("name", ["light_rush", "random_biased", "tactician"])
def test_labels_are_legal_and_say_what_the_bot_would_do(name):
    game = Game("$w..k./.b..../r..w../..H.../....B.", stock=(7, 0))
    labels = GridLabels(game.env.bot(name))
    memory, acted = labels.init(KEY), set()
    for _ in range(90):
        orders = np.asarray(act(labels.bot, labels.params, memory, game.key, game.state)[0])
        label, memory = jax.device_get(act(labels, labels.params, memory, game.key, game.state))
        for index, part in enumerate(np.split(game.ts.action_mask[0], np.cumsum(ACTION_SIZES)[:-1], axis=-1)):
            allowed = np.take_along_axis(part, label[..., index, None], axis=-1)[..., 0]
            assert np.where(part.any(axis=-1), allowed, label[..., index] == 0).all()
        game.step(np.stack([label, 0 * label]))
        started = words.ACTION.get(orders) != WAIT
        assert (label[..., 0] == words.ACTION.get(orders)).all()
        assert (words.TARGET.get(game.state.orders) == words.TARGET.get(orders))[started].all()
        acted |= set(label[started, 0])
    assert len(acted) >= 3


@pytest.mark.parametrize("fog", ["off", "sound"])
def test_every_kind_of_bot_keeps_its_types_with_x64_on(fog):
    game = jaxenv.make("microrts", map="basesWorkers4x4", fog=fog)
    bots = ["po_light_rush", "random", "random_biased_single_unit", GridLabels(game.bot("tactician"))]
    with jax.enable_x64():
        env = jaxenv.Opponents(game, bots)
        state = jax.eval_shape(env.begin, KEY, 0)
        after, _ = jax.eval_shape(env.advance, KEY, state, np.zeros((2, 4, 4, 7), int))
        assert jax.tree.leaves(after) == jax.tree.leaves(state)


def test_a_snapshot_restores_a_bots_memory():
    env = jaxenv.Opponents(jaxenv.make("microrts", map="basesWorkers8x8"), "light_rush")
    advance, noop = jax.jit(env.advance), np.zeros((2, 8, 8, 7), np.int32)

    def play(state, ticks):
        for _ in range(ticks):
            state, _ = advance(KEY, state, noop)
        return jax.device_get(state)

    start = jax.jit(env.begin)(KEY, 0)
    snapshot = pickle.loads(pickle.dumps(play(start, 5)))
    assert snapshot.memories[0].sites[0].tolist() == [-1, 5 * 8 + 5], "the builder is on its way to a site"
    assert_trees_equal(play(snapshot, 100), play(start, 105))
