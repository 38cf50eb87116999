import dataclasses
import io
import json
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import jaxenv
from jaxenv import viewer
from jaxenv.core import registry
from jaxenv.viewer import archive
from tests.helpers import KEY, assert_trees_equal
from tests.toys import TOYS, Dot, Drift, Fuses

REPLAYS = Path(__file__).with_name("replays")
FORMAT_1 = REPLAYS / "format_1.replay"
FORMAT_2 = REPLAYS / "format_2_microrts.replay"  # the same episode

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def toys(monkeypatch):
    monkeypatch.setattr(registry, "_games", {**registry._games, "fuses": Fuses, "dot": Dot, "drift": Drift})


def last(replay):
    *_, moment = replay.moments()
    return jax.device_get(moment)


@pytest.mark.parametrize("name", ["fuses", "dot", "drift"])
def test_a_saved_replay_rebuilds_any_games_episode(name, tmp_path):
    replay = viewer.record(TOYS[name], ["random"] * TOYS[name].num_players, seed=3)
    replay.save(tmp_path / "game.replay")
    loaded = viewer.load_replay(tmp_path / "game.replay")
    assert_trees_equal(last(loaded), last(replay))
    assert (last(loaded).returns == replay.returns).all()
    assert (loaded.players, loaded.steps) == (replay.players, replay.steps)


def test_a_microrts_replay_is_small_and_its_actions_give_its_states(tmp_path):
    env = jaxenv.make("microrts", map="random6x6", unit_table=3, max_steps=600)
    viewer.record(env, ["uniform", "random_biased"], seed=1).save(path := tmp_path / "game.replay")
    replay = viewer.load_replay(path)
    assert_trees_equal(last(replay), last(dataclasses.replace(replay, recording=None)))
    assert replay.returns.min() != 0
    assert path.stat().st_size < 40_000


@pytest.mark.parametrize(
    ("game", "steps", "first_return", "read", "expected"),
    [
        ("microrts", 205, 34, lambda state: np.unique(state.owner), [-1, 0]),
        ("drive", 11, 0.998, lambda state: state.boxes.x[:2], [0, 9]),
        ("nmmo", 40, 1, lambda state: state.players.time_alive.sum(), 209),
        ("pistonball", 4, 99.7, lambda state: state.ball.x, 79.367),
        ("sc2", 40, 2, lambda state: state.ledger.score, 2),
    ],
)
def test_a_file_in_format_2_opens_whole(game, steps, first_return, read, expected):
    replay = viewer.load_replay(REPLAYS / f"format_2_{game}.replay")
    (_, first_frame), (end, last_frame) = viewer.frames(replay, 2)
    assert (replay.steps, end.state.steps, replay.drift) == (steps, steps, None)
    assert end.returns[0] == replay.returns[0] == pytest.approx(first_return, abs=1e-3)
    np.testing.assert_allclose(read(end.state), expected, atol=1e-3)
    assert (first_frame != last_frame).any()


def test_a_file_in_format_1_opens_whole_and_gains_its_states_when_it_is_saved(tmp_path):
    replay = viewer.load_replay(FORMAT_1)
    end = last(replay)
    # The original's own result for this pair.
    assert (replay.players, replay.steps, end.outcome.tolist()) == (
        ("worker_rush", "light_rush"),
        205,
        [1, -1],
    )
    assert not (end.state.owner == 1).any()
    replay.save(path := tmp_path / "new.replay")
    assert viewer.load_replay(path).recording.tracks
    assert_trees_equal(last(viewer.load_replay(path)), end)


def rewritten(header=None, source=FORMAT_1, **changes):
    with np.load(source) as stored:
        arrays = dict(stored)
    arrays["header"] = np.frombuffer(
        json.dumps(json.loads(arrays["header"].tobytes()) | (header or {})).encode(), np.uint8
    )
    file = io.BytesIO()
    np.savez(file, **{name: array for name, array in (arrays | changes).items() if array is not None})
    return file.getvalue()


def zipped_zeros(count, method):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as zipped:
        zipped.writestr("header.npy", bytes(count))
    return file.getvalue()


BAD_FILES = {
    "cut short": lambda: FORMAT_1.read_bytes()[:-200],
    "cut short, or": lambda: b"",
    "newer format, version 3": lambda: rewritten({"format_version": 3}),
    "Unknown game 'chess'": lambda: rewritten({"game": "chess"}),
    "not a jaxenv replay": lambda: b"GIF89a",
    "damaged: it has no 'key'": lambda: rewritten(key=None),
    r"damaged: returns is float64\[3\]": lambda: rewritten(returns=np.zeros(3)),
    "damaged: Object arrays": lambda: rewritten(key=np.array([None])),
    "does not fit its 7 steps": lambda: rewritten({"steps": 7}),
    "damaged: it has no 'params.levels.stacked.units'": lambda: rewritten(
        **{"params.levels.stacked.units": None}
    ),
    "damaged: it has no 'moment.returns'": lambda: rewritten(source=FORMAT_2, **{"moment.returns": None}),
    "damaged: the checksum of returns": lambda: rewritten(source=FORMAT_2, returns=np.zeros(2, np.float32)),
    "damaged: tracks.x.dtype": lambda: rewritten({"tracks": {"x": {"dtype": "O", "shape": []}}}, FORMAT_2),
    "too large": lambda: zipped_zeros(2**21, zipfile.ZIP_DEFLATED),
    "compressed in an unknown way": lambda: zipped_zeros(100, zipfile.ZIP_BZIP2),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(cause, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "MAX_BYTES", 2**20)
    (path := tmp_path / "bad.replay").write_bytes(BAD_FILES[cause]())
    with pytest.raises(ValueError, match=f"bad.replay: .*{cause}"):
        viewer.load_replay(path)


def test_a_changed_byte_is_refused_or_harmless(tmp_path):
    def contents(replay):
        return replay.actions, replay.params, replay.returns, replay.recording.tracks

    content = FORMAT_2.read_bytes()
    expected = contents(viewer.load_replay(FORMAT_2))
    refused = 0
    for place in range(0, len(content), 41):
        (path := tmp_path / "bad.replay").write_bytes(
            content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :]
        )
        try:
            assert_trees_equal(contents(viewer.load_replay(path)), expected)
        except ValueError as error:
            refused += str(error).startswith(str(path))
    assert refused > len(content) // 41 // 2


def test_states_that_end_too_soon_are_damage(tmp_path):
    (path := tmp_path / "bad.replay").write_bytes(rewritten({"steps": 10**6}, FORMAT_2))
    with pytest.raises(ValueError, match="damaged: its states end before its last step"):
        last(viewer.load_replay(path))


def test_a_state_a_batch_and_a_replay_draw_themselves():
    env = jaxenv.Opponents(jaxenv.make("microrts", map="basesWorkers4x4"), "passive")
    state, batch_state = env.reset(KEY)[0], jaxenv.Batch(env, 10).reset(KEY)[0]
    sizes = [Image.open(io.BytesIO(each._repr_png_())).size for each in (state, state.inner, batch_state)]
    assert sizes == [(256, 288), (256, 288), (4 * 260, 2 * 292)]
    assert Fuses().reset(KEY)[0]._repr_png_() is None
    cell = viewer.record(Dot(), ["random"], names=['"><b>'])._repr_html_()
    assert (cell.count("<"), cell.count('"')) == (2, 6)


@pytest.mark.parametrize("fps", [0, -1, float("nan")])
def test_a_gif_needs_a_positive_frame_rate(fps, tmp_path):
    with pytest.raises(ValueError, match="fps must be above 0"):
        viewer.save_gif([np.zeros((2, 2, 3), np.uint8)], tmp_path / "play.gif", fps)
    assert not list(tmp_path.iterdir())
