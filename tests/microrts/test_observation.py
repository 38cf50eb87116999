import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.core import sampling
from jaxenv.games import microrts
from jaxenv.testing import check_env
from tests.helpers import KEY, assert_trees_equal
from tests.microrts.positions import DOWN, LEFT, LIGHT, RIGHT, WORKER, Game, attack, move, produce

SOUND = {"fog": "sound", "observation": "rich"}


def categories(planes):
    """Hit points, load, owner, type, action and terrain of one cell."""
    groups = np.split(planes[:29], [5, 10, 13, 21, 27])
    assert all(group.sum() == 1 for group in groups)
    return [int(group.argmax()) for group in groups]


def test_the_planes_of_each_kind_of_cell():
    obs = Game("w$#B/....", pile=3, load=1).order({(0, 0): move(DOWN)}).ts.obs
    assert [categories(cell) for cell in obs[0, 0, :4]] == [
        [1, 1, 1, 4, 1, 0],
        [1, 3, 0, 1, 0, 0],
        [0, 0, 0, 0, 0, 1],
        [4, 0, 2, 2, 0, 0],
    ]
    assert [categories(obs[1, 0, x])[2] for x in (0, 1, 3)] == [2, 0, 1]
    assert (categories(obs[0, 1, 0]), categories(obs[0, 5, 5])) == ([0] * 6, [0] * 5 + [1])


def test_the_mask_of_a_worker_and_a_base():
    mask = Game(".$./Wwb/...", stock=(5, 0)).ts.action_mask
    assert np.flatnonzero(mask[0, 1, 1]).tolist() == [
        0,
        1,
        2,
        4,
        5,
        6 + DOWN,
        10,
        18 + DOWN,
        22 + 2,
        29 + attack(-1, 0)[6],
    ]
    assert np.flatnonzero(mask[0, 1, 2]).tolist() == [0, 4, 18, 18 + DOWN, 22 + WORKER]
    assert np.flatnonzero(mask[1, 1, 0]).tolist() == [0, 1, 5, 6, 6 + DOWN, 29 + attack(1, 0)[6]]
    assert mask.any(axis=-1).sum() == 3


@pytest.mark.parametrize("fog", ["off", "stale", "sound"])
def test_compact_forms_expand_to_the_planes_and_sample_alike(fog):
    options = {} if fog == "off" else SOUND if fog == "sound" else {"fog": fog}
    game = Game("r..L/$wb./..W.", **options).order({(1, 1): move(DOWN), (3, 0): move(DOWN)})
    planes, compact = (
        jaxenv.make("microrts", map="basesWorkers8x8", fog=fog, observation=o) for o in ("planes", "compact")
    )
    obs, mask = jax.jit(lambda state: (compact.observe(state), compact.action_mask(state)))(game.state)
    assert (obs.dtype, obs.shape, mask.shape) == (np.uint32, (2, 8, 8), (2, 8, 8, 2))
    assert (compact.expand_observation(obs) == jax.jit(planes.observe)(game.state)).all()
    assert (
        microrts.expand_observation(obs, planes.num_planes, np.float32) == compact.expand_observation(obs)
    ).all()
    assert (compact.expand_mask(mask) == game.ts.action_mask).all()
    assert (sampling.sample(compact, KEY, mask) == sampling.sample(planes, KEY, game.ts.action_mask)).all()


def test_sampled_actions_are_uniform_over_each_component():
    game = Game("..B.B/.r.../.B...", stock=(0, 0))
    actions = np.asarray(jax.vmap(game.env.sample_action, (0, None))(jax.random.split(KEY, 1500), game.ts))[
        :, 0, 1, 1
    ]
    for component, allowed in zip(
        actions.T, np.split(game.ts.action_mask[0, 1, 1], [6, 10, 14, 18, 22, 29]), strict=True
    ):
        expected = allowed / allowed.sum() if allowed.any() else np.eye(len(allowed))[0]
        np.testing.assert_allclose(
            np.bincount(component, minlength=len(allowed)) / 1500, expected, atol=0.045
        )


def test_the_rich_form_adds_what_the_original_hides():
    game = Game("k.L/r../..W", stock=(7, 3))
    game.order({(0, 0): produce(RIGHT, LIGHT), (2, 0): move(DOWN), (0, 1): attack(2, 1)}).until(3)
    obs = jax.jit(jaxenv.make("microrts", map="basesWorkers8x8", observation="rich").observe)(game.state)
    assert (obs["planes"][..., :29] == game.ts.obs).all()
    assert (obs["stock"].tolist(), obs["clock"].tolist()) == ([[7, 3], [3, 7]], [[3], [3]])
    assert obs["ticks_left"][0, :2, :3].tolist() == [[77, 0, 5], [2, 0, 0]]
    assert obs["target"][0, :2, :3].tolist() == [[[1, 0], [0, 0], [0, 1]], [[2, 1], [0, 0], [0, 0]]]
    # As (y, x, plane): four directions, seven products, own claims, the opponent's claims.
    assert np.argwhere(obs["planes"][0, ..., 29:]).tolist() == [
        [0, 0, RIGHT],
        [0, 0, 4 + LIGHT],
        [0, 1, 11],
        [0, 2, DOWN],
        [1, 2, 12],
    ]
    assert np.argwhere(obs["planes"][1, ..., 40:]).tolist() == [[0, 1, 1], [1, 2, 0]]


def test_the_compact_rich_form_expands_to_the_rich_one_as_floats():
    game = Game("k.L/r../..W", stock=(7, 3))
    game.order({(0, 0): produce(RIGHT, LIGHT), (2, 0): move(DOWN), (0, 1): attack(2, -1)}).until(3)
    plain, compact = (
        jaxenv.make("microrts", map="basesWorkers8x8", observation=form) for form in ("rich", "compact_rich")
    )
    rich = jax.jit(plain.observe)(game.state)
    expanded = jax.jit(lambda state: compact.expand_observation(compact.observe(state)))(game.state)
    ticks = np.asarray(rich["ticks_left"])[..., None]
    parts = [rich["planes"], rich["target"], np.minimum(ticks / 8, 3), ticks / 128]
    np.testing.assert_array_equal(expanded["planes"], np.concatenate(parts, axis=-1))
    assert expanded["planes"].min() == -1, "a target lies above its attacker"
    barracks_and_ranged, worker_and_light = [0, 1, 0, 0, 0, 1], [0, 0, 1, 1, 0, 0]
    totals = [
        [7, 3, 3, *barracks_and_ranged, *worker_and_light],
        [3, 7, 3, *worker_and_light, *barracks_and_ranged],
    ]
    np.testing.assert_allclose(expanded["totals"], np.log1p(totals) / 2, rtol=1e-6)
    assert compact.action_mask_spec.shape == (8, 8, 2)


def test_stale_fog_draws_the_dead_and_misses_the_newborn():
    game = (
        Game("bwW.B/.....", fog="stale")
        .order({(0, 0): produce(DOWN, WORKER)})
        .until(45)
        .order({(1, 0): attack(1, 0)})
    )
    assert [categories(game.ts.obs[player, 0, 1])[4] for player in range(2)] == [0, 5], (
        "only player 1 sees the new order"
    )
    assert game.until(50).picture == "bw..B/w...."
    assert categories(game.ts.obs[0, 0, 2]) == [0, 0, 2, 4, 0, 0]
    assert categories(game.ts.obs[0, 1, 0]) == [0] * 6
    assert game.ts.action_mask[0, 1, 0, 0]
    assert game.ts.obs[..., 29:].all()


def test_sound_fog_shows_the_present_and_true_visibility():
    game = Game("l..W.B/......", **SOUND)
    assert categories(game.ts.obs["planes"][0, 0, 3]) == [0] * 6
    planes = game.order({(3, 0): move(LEFT)}).until(10).ts.obs["planes"][0]
    assert categories(planes[0, 2]) == [1, 0, 2, 4, 0, 0]
    assert planes[:3, :7, 29].tolist() == [[1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 0, 0, 0, 0], [0] * 7]
    assert planes[:3, :7, 30].tolist() == [[1, 1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 1, 0, 0], [0] * 7]


def test_sound_fog_leaks_nothing_from_outside_the_view():
    quiet = Game("l......B/........", stock=(5, 0), **SOUND).order({})
    busy = Game("l..R.K.B/....$...", stock=(5, 9), **SOUND).order(
        {(3, 0): move(LEFT), (5, 0): produce(DOWN, LIGHT)}
    )
    assert_trees_equal(*(jax.tree.map(lambda leaf: leaf[0], game.ts) for game in (quiet, busy)))
    critics = [jax.jit(game.env.global_observation)(game.state) for game in (quiet, busy)]
    assert [critic["stock"].tolist() for critic in critics] == [[5, 0], [5, 9]]
    assert categories(np.asarray(critics[1]["planes"][0, 3]))[3] == 7


@pytest.mark.parametrize(
    "options",
    [
        {
            "observation": "compact",
            "fog": "stale",
            "map": ["basesWorkers4x4", "basesWorkers8x8"],
            "contested": "cancel_both",
        },
        {**SOUND, "map": "random7x6", "unit_table": 3},
        {"observation": "compact_rich", "fog": "sound", "map": "basesWorkers4x4"},
    ],
    ids=["compact-stale-pool", "rich-sound-generated", "compact_rich-sound"],
)
@pytest.mark.long
def test_other_options_keep_the_contract(options):
    check_env(jaxenv.make("microrts", **options))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": "compat"}, "Did you mean 'compact'"),
        ({"fog": True}, "off, stale, sound"),
        ({"unit_table": 4}, "1, 2, 3"),
        ({"contested": "both"}, "cancel_both"),
        ({"reward_weight": [1, 2]}, "reward_weight needs"),
        ({"reward_weight": [np.nan] * 6}, "finite"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("microrts", **options)


def test_options_reach_params():
    params = jaxenv.make("microrts", max_steps=9, contested="cancel_both", reward_weight=np.arange(6)).params
    assert (params.max_steps, params.cancel_contested, params.reward_weight.tolist()) == (
        9,
        True,
        [0, 1, 2, 3, 4, 5],
    )
