import numpy as np
import pytest

from jaxenv.games.microrts import render
from tests.microrts.positions import RIGHT, WORKER, Game, attack, move, produce


def frame(game, **options):
    return game.env.render(game.state, **options)


def cell(image, x, y):
    return image[32 + 64 * y : 32 + 64 * (y + 1), 64 * x : 64 * (x + 1)]


def has(image, colour):
    return (image == colour).all(axis=-1).any()


def test_every_type_and_owner_looks_different():
    image = frame(Game("$bkwlhr#/.BKWLHR."))
    assert len({cell(image, x, y).tobytes() for x in range(8) for y in range(2)}) == 15
    assert [has(cell(image, 1, y), render.PLAYER[0]) for y in range(2)] == [True, False]


@pytest.mark.parametrize("change", [{"load": 1}, {"pile": 4}, {"hp": {(2, 0): 3}}, {"stock": (5, 6)}])
def test_loads_health_and_stocks_are_shown(change):
    assert (frame(Game("w$B", **change)) != frame(Game("w$B"))).any()


def test_running_actions_are_shown_at_their_targets():
    game = Game("w../b../r.B").order(
        {(0, 0): move(RIGHT), (0, 1): produce(RIGHT, WORKER), (0, 2): attack(2, 0)}
    )
    image = frame(game)
    assert has(cell(image, 1, 0), render.ACTION_COLOUR[1])
    assert has(cell(image, 2, 2), render.ACTION_COLOUR[5])
    assert (cell(image, 1, 1) != cell(frame(game.until(30)), 1, 1)).any(), "the progress bar moves"


def test_fog_is_tinted_and_one_players_view_hides_the_rest():
    game = Game("l......L", fog="stale")
    assert [has(cell(frame(game), x, 0), render.FOG_FLOOR[seen]) for x, seen in ((1, 1), (3, 0), (6, 2))] == [
        True
    ] * 3
    assert np.array_equal(frame(game, player=0), frame(Game("l....B..", stock=(5, 9), fog="stale"), player=0))
