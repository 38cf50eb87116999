import jax
import numpy as np
import pytest

from jaxenv.games.microrts import ActionType, InnerAction, make_order
from tests.microrts.positions import (
    BARRACKS,
    BASE,
    DOWN,
    HEAVY,
    LEFT,
    LIGHT,
    RANGED,
    RESOURCE,
    RIGHT,
    UP,
    WORKER,
    Game,
    attack,
    deliver,
    harvest,
    move,
    produce,
)

WAIT, MOVE, HARVEST, RETURN, PRODUCE, ATTACK = ActionType


@pytest.mark.parametrize(("letter", "ticks"), [("w", 10), ("l", 8), ("h", 12), ("r", 10)])
def test_a_mover_stays_in_its_cell_until_the_move_ends(letter, ticks):
    game = Game(f"{letter}..B").order({(0, 0): move(RIGHT)})
    assert game.until(ticks - 1).picture == f"{letter}..B"
    assert game.until(ticks).picture == f".{letter}.B"
    assert game.state.idle[0, 1]


@pytest.mark.parametrize(
    ("table", "maker", "product", "cost", "ticks", "hp", "reward"),
    [
        (1, "b", WORKER, 1, 50, 1, 2),
        (1, "w", BASE, 10, 250, 10, 3),
        (1, "w", BARRACKS, 5, 200, 4, 3),
        (1, "k", LIGHT, 2, 80, 4, 5),
        (1, "k", HEAVY, 2, 120, 4, 5),
        (1, "k", RANGED, 2, 100, 1, 5),
        (3, "k", HEAVY, 3, 120, 8, 5),
        (3, "w", BARRACKS, 5, 100, 4, 3),
        (3, "w", BASE, 10, 10, 10, 3),
    ],
)
def test_production_is_rewarded_on_issue_and_paid_on_completion(
    table, maker, product, cost, ticks, hp, reward
):
    game = Game(f"{maker}..B", stock=(10, 0), unit_table=table).order({(0, 0): produce(RIGHT, product)})
    assert game.earned == [np.eye(6)[reward].tolist(), [0] * 6]
    assert game.ts.reward[0] == pytest.approx(game.env.reward_weight[reward])
    assert game.until(ticks - 1).state.stock[0] == 10
    state = game.until(ticks).state
    assert (state.stock[0], state.unit_type[0, 1], state.hp[0, 1], state.owner[0, 1]) == (
        10 - cost,
        product,
        hp,
        0,
    )


def test_harvest_and_return():
    game = Game("$wb.B", pile=2).order({(1, 0): harvest(LEFT)})
    assert game.earned[0][1] == 1
    assert game.until(20).state.carried[0, :2].tolist() == [1, 1]
    assert game.order({(1, 0): deliver(RIGHT)}).until(30).state.stock.tolist() == [6, 5]
    assert game.order({(1, 0): harvest(LEFT)}).until(50).picture == ".wb.B"


def test_the_last_of_a_pile_goes_to_player_0_and_then_by_cell():
    game = Game(".W./w$w/.W.", pile=3)
    game.order({(1, 0): harvest(DOWN), (0, 1): harvest(RIGHT), (2, 1): harvest(LEFT), (1, 2): harvest(UP)})
    assert game.until(20).state.carried[:3, :3].tolist() == [[0, 1, 0], [1, 0, 1], [0, 0, 0]]
    assert game.picture == ".W./w.w/.W."


def test_a_return_to_a_destroyed_base_keeps_the_load():
    game = (
        Game("wbH", load=3, hp={(1, 0): 2}).order({(0, 0): deliver(RIGHT), (2, 0): attack(-1, 0)}).until(10)
    )
    assert (game.picture, game.state.carried[0, 0], game.state.stock[0]) == ("w.H", 3, 5)


@pytest.mark.parametrize(("letter", "damage"), [("w", 1), ("l", 2), ("h", 4), ("r", 1)])
def test_a_blow_lands_after_5_ticks(letter, damage):
    game = Game(f"{letter}B").order({(0, 0): attack(1, 0)})
    assert game.earned[0][4] == 1
    assert (game.until(4).state.hp[0, 1], game.until(5).state.hp[0, 1]) == (10, 10 - damage)


@pytest.mark.parametrize(("letter", "low", "high"), [("w", 0, 2), ("l", 1, 3), ("h", 0, 6), ("r", 1, 2)])
def test_table_3_rolls_damage_uniformly(letter, low, high):
    game, rolls = (
        Game(
            "/".join([f"{letter}B" * 4] * 8),
            hp={(x, y): 999 for x in range(8) for y in range(8)},
            unit_table=3,
        ),
        [],
    )
    for _ in range(20):
        before = game.state.hp
        game.order({(x, y): attack(1, 0) for x in range(0, 8, 2) for y in range(8)}).until(
            game.state.time + 4
        )
        rolls += (before - game.state.hp)[:, 1::2].ravel().tolist()
    shares = np.bincount(rolls) / len(rolls)
    np.testing.assert_allclose(shares, [0] * low + [1 / (high - low + 1)] * (high - low + 1), atol=0.06)


def test_range_is_a_disc_that_walls_do_not_block():
    game = Game("r#.B/...B/..B.").order({(0, 0): attack(3, 1)})
    assert game.running(0, 0) == (WAIT, 5)
    assert np.flatnonzero(game.until(5).ts.action_mask[0, 0, 0, 29:]).tolist() == [
        attack(3, 0)[6],
        attack(2, 2)[6],
    ]
    assert game.order({(0, 0): attack(3, 0)}).until(10).state.hp[0, 3] == 9


def test_a_move_that_ends_with_the_blow_dodges_it():
    game = Game("wW.").order({(1, 0): move(RIGHT)}).until(5).order({(0, 0): attack(1, 0)})
    assert game.until(10).picture == "w.W"


def test_death_drops_a_production_and_frees_its_cell():
    game = Game("lW./...").order({(1, 0): produce(RIGHT, BARRACKS)})
    assert game.order({(0, 0): attack(1, 0)}).until(6).picture == "l../..."
    assert (game.state.stock[1], game.state.orders.any()) == (5, False)


def test_a_win_pays_plus_and_minus_one():
    game = Game("wW").order({(1, 0): attack(-1, 0)}).until(9)
    assert (game.state.time, game.ts.terminated.all(), game.ts.truncated.any()) == (5, True, False)
    assert game.ts.info["outcome"].tolist() == [-1, 1]
    assert game.ts.reward.tolist() == [-10, 10]


def test_both_last_units_die_on_one_tick_and_the_draw_costs_both():
    game = Game("wW").order({(0, 0): attack(1, 0), (1, 0): attack(-1, 0)}).until(9)
    assert (game.picture, game.ts.reward.tolist(), game.ts.info["outcome"].tolist()) == (
        "..",
        [-10, -10],
        [0, 0],
    )


def test_a_time_out_is_truncation_and_pays_nothing():
    game = Game("w.W")
    game.params = game.params.replace(max_steps=7)
    game.until(99)
    assert (game.state.time, game.ts.truncated.all(), game.ts.terminated.any(), game.ts.reward.any()) == (
        7,
        True,
        False,
        False,
    )


@pytest.mark.parametrize(
    ("order", "ticks"),
    [
        (move(RIGHT), 10),
        (move(UP), 10),
        (harvest(DOWN), 20),
        (deliver(DOWN), 10),
        (produce(DOWN, BASE), 250),
        (produce(DOWN, LIGHT), 80),
        (produce(DOWN, RESOURCE), 10),
        (attack(0, 1), 5),
    ],
)
def test_an_illegal_order_is_a_wait_of_the_same_length(order, ticks):
    game = Game("w#W/...").order({(0, 0): order})
    assert game.running(0, 0) == (WAIT, ticks)
    assert not any(map(np.any, (game.earned, game.ts.info["invalid_action"], game.ts.action_mask[0])))


@pytest.mark.parametrize(
    "order",
    [(6, 0, 0, 0, 0, 0, 0), (-1, 0, 0, 0, 0, 0, 0), move(4), move(-1), produce(DOWN, 7), attack(4, 3)],
)
def test_an_order_out_of_range_is_that_units_no_op(order):
    game = Game("ww.W/....").order(
        {(0, 0): order, (1, 0): move(DOWN), (3, 0): (MOVE, DOWN, 99, -5, 99, 99, 99)}
    )
    assert game.ts.info["invalid_action"].tolist() == [True, False]
    assert (game.running(0, 0), game.running(1, 0), game.running(3, 0)) == (None, (MOVE, 10), (MOVE, 10))


def test_a_cell_goes_to_an_earlier_claim_then_to_the_lower_cell():
    game = Game(".w.B/w.w.").order({(0, 1): move(RIGHT), (2, 1): move(LEFT)})
    assert (game.running(0, 1), game.running(2, 1)) == ((MOVE, 10), None)
    assert game.order({(1, 0): move(DOWN)}).running(1, 0) is None


def test_player_0_wins_a_contested_cell_in_self_play():
    game = Game("W.l").order({(0, 0): move(RIGHT), (2, 0): move(LEFT)})
    assert (game.running(0, 0), game.running(2, 0)) == (None, (MOVE, 8))


def test_the_other_rule_cancels_both_for_the_shorter_time_and_keeps_the_reward():
    game = Game("b.L", cancel=True).order({(0, 0): produce(RIGHT, WORKER), (2, 0): move(LEFT)})
    assert (game.running(0, 0), game.running(2, 0), game.earned[0][2]) == ((WAIT, 8), (WAIT, 8), 1)


def test_the_rule_is_chosen_when_an_episode_starts():
    game = Game("l.L", cancel=True)
    game.params = game.params.replace(cancel_contested=False)
    assert game.order({(0, 0): move(RIGHT), (2, 0): move(LEFT)}).running(0, 0) == (WAIT, 8)


def test_funds_are_committed_in_cell_order():
    game = Game("kkb.B/.....", stock=(3, 0))
    game.order({(0, 0): produce(DOWN, LIGHT), (1, 0): produce(DOWN, LIGHT), (2, 0): produce(DOWN, WORKER)})
    assert [game.running(x, 0) for x in range(3)] == [(PRODUCE, 80), None, (PRODUCE, 50)]
    assert game.ts.action_mask[0, 0, 1, PRODUCE], "the mask ignores commitments"
    assert game.order({(1, 0): produce(DOWN, LIGHT)}).running(1, 0) is None


def test_one_unaffordable_order_blocks_all_later_ones():
    game = Game("lwl.W/.....").order(
        {(0, 0): move(DOWN), (1, 0): produce(DOWN, BASE), (2, 0): move(DOWN), (4, 0): move(DOWN)}
    )
    assert [game.running(x, 0) for x in (0, 1, 2, 4)] == [(MOVE, 8), (WAIT, 250), None, (MOVE, 10)]


def test_an_illegal_order_holds_its_cell_against_its_own_side_for_one_tick():
    game = Game("b.w/.W.").order({(0, 0): move(RIGHT), (2, 0): move(LEFT)})
    assert game.running(2, 0) is None
    assert game.order({(2, 0): move(LEFT)}).running(2, 0) == (MOVE, 11)
    assert Game("b.W").order({(0, 0): move(RIGHT), (2, 0): move(LEFT)}).running(2, 0) == (MOVE, 10)


def test_a_target_off_the_edge_wraps_at_the_maps_own_width():
    game = Game("..w/.wB").order({(2, 0): move(RIGHT), (1, 1): move(LEFT)})
    assert (game.running(2, 0), game.running(1, 1)) == ((WAIT, 10), None)
    game = Game("w.w/..B").order({(0, 0): move(LEFT), (2, 0): move(UP)})
    assert (game.running(0, 0), game.running(2, 0)) == ((WAIT, 10), None)


def test_a_unit_in_every_cell():
    game = Game("/".join(["wW" * 4] * 8))
    assert game.ts.action_mask[..., ATTACK].sum() == 64
    game.order({(x, y): attack(1 - 2 * (x % 2), 0) for x in range(8) for y in range(8)})
    assert [player[4] for player in game.earned] == [32, 32]
    assert set(game.until(5).picture) == {".", "/"}


def test_units_born_on_one_tick_are_aged_in_queue_order():
    game = Game("BkB/.../.b.").order({(1, 0): produce(DOWN, LIGHT)}).until(30)
    game.order(
        {(0, 0): produce(DOWN, WORKER), (2, 0): produce(DOWN, WORKER), (1, 2): produce(LEFT, WORKER)}
    ).until(80)
    assert game.state.age[:3, :3].tolist() == [[0, 1, 2], [6, 4, 7], [5, 3, 0]]
    assert game.order({(0, 2): move(UP), (1, 1): move(RIGHT)}).state.age[2, 0] == 5


def test_a_scripted_wait_has_a_length():
    game = Game("w.W").order_list({(0, 0): (WAIT, 10), (2, 0): (WAIT, 255)})
    assert (game.running(0, 0), game.running(2, 0)) == ((WAIT, 10), (WAIT, 255))


def test_the_issue_order_decides_harvests_and_ages():
    game = Game("w$wB/bb../....", pile=1)
    game.order_list(
        {
            (2, 0): (HARVEST, LEFT),
            (0, 0): (HARVEST, RIGHT),
            (1, 1): (PRODUCE, DOWN, WORKER),
            (0, 1): (PRODUCE, DOWN, WORKER),
        }
    )
    state = game.until(50).state
    assert state.carried[0, :3].tolist() == [0, 0, 1]
    assert state.age[2, 1] < state.age[2, 0]


def test_scripted_orders_that_clash_with_each_other_both_wait():
    game = Game("h.lB").order_list({(0, 0): (MOVE, RIGHT), (2, 0): (MOVE, LEFT)})
    assert (game.running(0, 0), game.running(2, 0)) == ((WAIT, 8), (WAIT, 8))


def test_a_scripted_order_gives_way_to_an_older_one_and_earns_nothing():
    game = Game("H.b").order_list({(0, 0): (MOVE, RIGHT)}).order_list({(2, 0): (PRODUCE, LEFT, WORKER)})
    assert (game.running(0, 0), game.running(2, 0), game.earned[0][2]) == ((MOVE, 12), None, 0)


def test_a_scripted_player_can_overcommit_and_then_builds_what_it_can_pay():
    game = Game("bbbB/....", stock=(2, 0)).order_list({(x, 0): (PRODUCE, DOWN, WORKER) for x in (2, 0, 1)})
    assert (game.until(50).picture, game.state.stock[0]) == ("bbbB/w.w.", 0)


@pytest.mark.parametrize(("return_first", "built"), [(True, "bbb"), (False, "bb.")])
def test_in_table_3_a_return_can_pay_for_a_base_later_in_the_queue(return_first, built):
    game = Game("wwwwbB/......", stock=(20, 0), load=10, unit_table=3)
    bases, delivery = {(x, 0): (PRODUCE, DOWN, BASE) for x in range(3)}, {(3, 0): (RETURN, RIGHT)}
    game.order_list(delivery | bases if return_first else bases | delivery)
    assert game.until(10).picture == f"wwwwbB/{built}..."


def test_a_learner_and_a_scripted_seat_share_a_tick():
    game, orders, action = Game("l.L"), np.zeros((2, 8, 8), np.uint32), np.zeros((2, 8, 8, 7), np.int32)
    orders[0, 0, 0], action[1, 0, 2] = make_order(MOVE, RIGHT), move(LEFT)
    game.step(InnerAction(orders, np.array([True, False]), action))
    assert (game.running(0, 0), game.running(2, 0)) == ((WAIT, 8), (WAIT, 8))


def test_make_order_gives_no_order_for_values_out_of_range():
    bad = np.array(
        [
            (6, 0, 0, 0),
            (MOVE, 4, 0, 0),
            (WAIT, 0, 0, 0),
            (WAIT, 256, 0, 0),
            (PRODUCE, 0, 7, 0),
            (MOVE, 0, 0, -1),
        ]
    )
    assert not jax.jit(make_order)(*bad.T).any()
    with pytest.raises(ValueError, match=r"orders must be a uint32 array of shape \(2, 8, 8\)"):
        Game("w.W").step(InnerAction(np.zeros((2, 4, 4), np.uint32), np.ones(2, bool)))
