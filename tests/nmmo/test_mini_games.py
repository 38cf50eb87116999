"""What the mini-games draw for themselves, which the original's recordings give them in `test_rules.py`."""

import jax
import numpy as np
import pytest

import jaxenv
from jaxenv.games.nmmo import Kind, Material
from jaxenv.testing import check_device, check_env
from jaxenv.testing.definition import check_types
from tests.helpers import KEY
from tests.marks import long_except

pytestmark = pytest.mark.slow

WORLD = {"map": "generated:2", "map_center": 24, "map_border": 8, "entity_rows": 8, "max_steps": 30}
SMALL = {
    "race_to_center": {"players": 8, "depletion": 50, "starvation": 50},
    "king_of_the_hill": {"players": 8, "team_size": 4},
    "sandwich": {"players": 12, "team_size": 4, "npcs": 12},
    "comm_together": {"players": 8, "team_size": 4},
    "radio_raid": {"players": 16, "team_size": 8, "npcs": 20},
}
GAMES = {name: jaxenv.make("nmmo", preset=name, **WORLD, **options) for name, options in SMALL.items()}
BLOCKED = [Material.VOID, Material.WATER, Material.STONE, Material.OCEAN, Material.FISH]


def idle(name, steps):
    """Eight worlds in which nobody acts, as states and TimeSteps with leaves `[step, world, ...]`."""
    game = GAMES[name]
    action = jax.tree.map(lambda spec: np.full(game.players, spec.noop), game.action_spec)

    def episode(key):
        def step(state, key):
            state, ts = game.step(key, state, action)
            return state, (state, ts)

        return jax.lax.scan(step, game.reset(key)[0], jax.random.split(key, steps))[1]

    return jax.device_get(jax.jit(jax.vmap(episode, out_axes=1))(jax.random.split(KEY, 8)))


def stand_on_open_ground(states, entities):
    step, world, _ = np.indices(entities.row.shape)
    return not np.isin(states.tiles[step, world, entities.row, entities.col], BLOCKED)[entities.alive].any()


def test_a_racer_who_starves_pays_for_it_and_comes_back_frozen_on_the_edge():
    states, ts = idle("race_to_center", 8)
    died = ts.info["cause"] != 0
    assert died.any(axis=0).mean() > 0.5
    assert (ts.reward[died] == -1).all()
    assert not ts.done.any()
    assert (states.status.frozen_for[died] == 10).all()
    places = np.stack([states.players.row[died], states.players.col[died]], axis=1)
    assert np.isin(places, [8, 32]).any(axis=1).all()
    assert len(np.unique(places, axis=0)) > 20


def test_a_raid_begins_at_the_centre_and_its_scouts_stand_in_the_quadrants():
    states, _ = idle("radio_raid", 2)
    npcs, scouts = states.npcs, states.status.is_scout
    assert (npcs.alive.sum(axis=-1) >= 4).all()
    assert (npcs.kind[npcs.alive] == Kind.PASSIVE).all()
    assert np.abs(np.stack([npcs.row, npcs.col])[:, 0, npcs.alive[0]] - 20).max() <= 5
    assert stand_on_open_ground(states, npcs)
    places = np.stack([states.players.row, states.players.col], axis=-1)[scouts]
    assert len(places) == 2 * 8 * 8
    assert (np.abs(places - 20) == 6).all()


@pytest.mark.long
def test_a_sandwich_has_soldiers_inside_and_outside_the_teams():
    states, _ = idle("sandwich", 1)
    npcs, players = (
        np.maximum(abs(each.row[0] - 20), abs(each.col[0] - 20)) for each in (states.npcs, states.players)
    )
    assert states.npcs.alive.all()
    assert ((npcs <= 4).sum(axis=1) == 6).all()
    assert ((npcs >= 11).sum(axis=1) == 6).all()
    assert 4 <= players.min() <= players.max() < 11


@pytest.mark.long
def test_scattered_players_start_apart_on_open_ground():
    states, _ = idle("comm_together", 1)
    assert stand_on_open_ground(states, states.players)
    assert np.ptp(states.players.row[0, :, :4], axis=1).mean() > 8


@pytest.mark.parametrize("name", long_except(GAMES, "king_of_the_hill"))
def test_both_paths_play_alike(name):
    assert check_device(GAMES[name], num_envs=2).episodes_ended >= 2


@pytest.mark.parametrize("name", long_except(GAMES, "sandwich"))
def test_its_types_hold_with_x64_on(name):
    params = GAMES[name].params
    with jax.enable_x64(True):
        check_types(GAMES[name], KEY, params, name)


@pytest.mark.long
@pytest.mark.parametrize("name", GAMES)
def test_it_keeps_the_contract(name):
    check_env(GAMES[name])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"win_by": "task"}, "win_by needs tasks"),
        ({"preset": "king_of_the_hill", "seize_targets": []}, "needs seize_targets"),
        ({"preset": "radio_raid", "team_size": 4}, "scouts needs a team_size above 4"),
        ({"preset": "sandwich", "npcs": 8}, "need room for 32 NPCs"),
        ({"npc_waves": "raid"}, "with equipment and progression disabled"),
    ],
)
def test_options_that_do_not_fit_together_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        jaxenv.make("nmmo", **options)
