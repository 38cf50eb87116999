"""Each game's pictures and words, from the stored replays, and videos."""

import functools
import sys

import imageio_ffmpeg
import jax
import numpy as np
import pytest

from jaxenv import viewer
from jaxenv.games import BUILT_IN
from jaxenv.games.drive import render as drive
from jaxenv.games.microrts import ActionType
from jaxenv.games.nmmo import Item, row_of
from jaxenv.games.nmmo import render as nmmo
from jaxenv.viewer.action_text import orders_of
from tests.nmmo.worlds import WORLD, Game
from tests.viewer.test_replay import REPLAYS


@functools.cache
def stored(game):
    return viewer.load_replay(REPLAYS / f"format_2_{game}.replay")


def frames(game, count=2, **view):
    return [frame for _, frame in viewer.frames(stored(game), count, **view)]


def places_of(colour, frame):
    return np.argwhere((frame == colour).all(axis=-1))


def first_tick(game):
    before, after, *_ = (jax.device_get(moment.state) for moment in stored(game).moments())
    return before, next(stored(game).dense_actions()), after


@pytest.mark.parametrize("game", BUILT_IN)
def test_a_picture_has_the_width_that_is_asked_for(game):
    usual, large = frames(game)[0], frames(game, size=1001)[0]
    assert large.shape[1] == 1001
    assert large.shape[0] == pytest.approx(1001 * usual.shape[0] / usual.shape[1], abs=4)
    assert np.abs(large.mean(axis=(0, 1)) - usual.mean(axis=(0, 1))).max() < 4


@pytest.mark.parametrize(("game", "colour"), [("drive", drive.FOLLOWED), ("nmmo", nmmo.RIM)])
def test_a_followed_player_stays_in_the_middle(game, colour):
    for frame in frames(game, 3, follow=0, size=800)[:2]:
        assert np.abs(places_of(colour, frame[330:470, 330:470]).mean(axis=0) - 70).max() < 8


def test_drive_draws_trails_and_the_log_only_when_asked():
    plain, trails, ghosts = (
        frames("drive", size=1280, **view)[-1] for view in ({}, {"trails": 5}, {"ghosts": True})
    )
    assert [len(places_of(drive.GHOST, frame)) > 0 for frame in (plain, trails, ghosts)] == [
        False,
        False,
        True,
    ]
    assert (trails != plain).any()
    assert (frames("drive", trails=5)[0] == frames("drive")[0]).all()


@pytest.mark.parametrize(
    ("game", "view", "message"),
    [
        ("pistonball", {"follow": 0}, "Pistonball's pictures have no follow; they have size"),
        ("nmmo", {"follow": 6}, "follow must be an integer from 0 to 5"),
        ("drive", {"size": 10**5}, "size must be an integer from 64 to 4096"),
    ],
)
def test_a_view_that_a_game_lacks_is_refused(game, view, message):
    with pytest.raises(ValueError, match=message):
        frames(game, **view)


def test_microrts_tells_which_orders_its_units_took():
    game, (before, action, after) = stored("microrts").env, first_tick("microrts")
    assert not any(refused for own in orders_of(game, before, action, after) for _, refused in own)
    assert any("produce worker" in text for text, _ in orders_of(game, before, action, after)[0])

    grid = np.zeros((2, *game.action_spec.shape), np.int32)
    grid[0, 1, 1, :2] = ActionType.MOVE, 2
    grid[0, 1, 2, :2] = ActionType.MOVE, 2
    after = jax.device_get(game.advance(jax.random.key(0), before, grid, stored("microrts").params)[0])
    assert orders_of(game, before, grid, after) == [
        [("worker at (1, 1): move down", False), ("base at (2, 1): move down", True)],
        [],
    ]


@pytest.mark.slow
def test_neural_mmo_names_targets_and_items():
    game = Game(items={1: [Item.HAT, Item.POTION]})
    action = jax.tree.map(lambda spec: np.full(6, spec.noop), WORLD.action_spec)
    action["Attack"]["Target"][1] = row_of(game.obs["Entity"][1], 4)
    action["Sell"]["InventoryItem"][1] = 1
    action["Attack"]["Style"][0] = action["GiveGold"]["Price"][0] = 2
    state = jax.device_get(game.state)
    assert orders_of(WORLD, state, action, state)[:2] == [
        [],
        [("Attack melee, seat 3", False), ("Sell potion, 1 gold", False)],
    ]


def test_starcraft_spells_its_functions():
    assert orders_of(stored("sc2").env, *first_tick("sc2")) == [[("select_army(select_add=select)", False)]]


@pytest.mark.filterwarnings("ignore:os.fork")  # by the reader
def test_a_video_has_every_frame(tmp_path):
    shades = [np.full((33, 65, 3), shade, np.uint8) for shade in (0, 100, 200)]
    viewer.save_mp4(shades, tmp_path / "game.mp4", fps=5)
    about, *decoded = imageio_ffmpeg.read_frames(str(tmp_path / "game.mp4"))
    assert (about["size"], about["fps"], about["codec"]) == ((66, 34), 5, "h264")
    np.testing.assert_allclose(
        [np.median(np.frombuffer(each, np.uint8)) for each in decoded], [0, 100, 200], atol=3
    )


def test_a_video_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    frame, path = np.zeros((64, 64, 3), np.uint8), tmp_path / "game.mp4"
    viewer.save_mp4([frame], path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match="of one shape"):
        viewer.save_mp4([frame, frame[1:]], path)
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(ValueError, match=r"jaxenv\[video\]"):
        viewer.save_mp4([frame], path)
    assert path.read_bytes() == content
