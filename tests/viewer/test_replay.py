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
from jaxenv.viewer import replay_file
from tests.helpers import KEY, assert_trees_equal
from tests.toys import TOYS, Dot, Drift, Fuses

FORMAT_1 = Path(__file__).with_name("replays") / "format_1.replay"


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


def test_a_microrts_replay_is_small_and_exact_with_chance_bots_and_a_generated_map(tmp_path):
    env = jaxenv.make("microrts", map="random6x6", unit_table=3, max_steps=600)
    replay = viewer.record(env, ["uniform", "random_biased"], seed=1)
    replay.save(path := tmp_path / "game.replay")
    end = last(viewer.load_replay(path))
    assert (end.returns == replay.returns).all()
    assert end.returns.min() != 0
    assert path.stat().st_size < 20_000


def test_a_file_in_format_1_opens_whole():
    replay = viewer.load_replay(FORMAT_1)
    end = last(replay)
    # The original's own result for this pair.
    assert (replay.players, replay.steps, end.outcome.tolist()) == (
        ("worker_rush", "light_rush"),
        205,
        [1, -1],
    )
    assert not (end.state.owner == 1).any()


def rewritten(header=None, **changes):
    arrays = dict(np.load(FORMAT_1))
    arrays["header"] = np.frombuffer(
        json.dumps(json.loads(arrays["header"].tobytes()) | (header or {})).encode(), np.uint8
    )
    file = io.BytesIO()
    np.savez(file, **{name: array for name, array in (arrays | changes).items() if array is not None})
    return file.getvalue()


def zip_bomb():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("header.npy", bytes(2**21))
    return file.getvalue()


BAD_FILES = {
    "cut short": lambda: FORMAT_1.read_bytes()[:-200],
    "cut short, or": lambda: b"",
    "newer format, version 2": lambda: rewritten({"format_version": 2}),
    "recorded with version 0 of microrts, and this is version 1": lambda: rewritten({"game_version": 0}),
    "Unknown game 'chess'": lambda: rewritten({"game": "chess"}),
    "not a jaxenv replay": lambda: b"GIF89a",
    "damaged: it has no 'key'": lambda: rewritten(key=None),
    r"damaged: returns is float64\[3\]": lambda: rewritten(returns=np.zeros(3)),
    "damaged: Object arrays": lambda: rewritten(key=np.array([None])),
    "does not fit its 7 steps": lambda: rewritten({"steps": 7}),
    "too large": zip_bomb,
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_named_with_the_cause(cause, tmp_path, monkeypatch):
    monkeypatch.setattr(replay_file, "MAX_BYTES", 2**20)
    (path := tmp_path / "bad.replay").write_bytes(BAD_FILES[cause]())
    with pytest.raises(ValueError, match=f"bad.replay: .*{cause}"):
        viewer.load_replay(path)


def test_a_changed_byte_is_refused_or_harmless(tmp_path):
    content, expected, refused = FORMAT_1.read_bytes(), viewer.load_replay(FORMAT_1), 0
    for place in range(0, len(content), 23):
        (path := tmp_path / "bad.replay").write_bytes(
            content[:place] + bytes([content[place] ^ 0x55]) + content[place + 1 :]
        )
        try:
            assert_trees_equal(viewer.load_replay(path).actions, expected.actions)
        except ValueError as error:
            refused += str(error).startswith(str(path))
    assert refused > len(content) // 23 // 2


def test_a_replay_that_ends_otherwise_says_so(tmp_path):
    (path := tmp_path / "bad.replay").write_bytes(rewritten(returns=np.zeros(2, np.float32)))
    with pytest.raises(ValueError, match="does not end as it was recorded"):
        last(viewer.load_replay(path))


def test_a_state_a_batch_and_a_replay_draw_themselves():
    env = jaxenv.Opponents(jaxenv.make("microrts", map="basesWorkers4x4"), "passive")
    state, batch_state = env.reset(KEY)[0], jaxenv.Batch(env, 10).reset(KEY)[0]
    sizes = [Image.open(io.BytesIO(each._repr_png_())).size for each in (state, state.inner, batch_state)]
    assert sizes == [(256, 288), (256, 288), (4 * 260, 2 * 292)]
    assert Fuses().reset(KEY)[0]._repr_png_() is None
    cell = viewer.record(Dot(), ["random"], names=['"><b>'])._repr_html_()
    assert (cell.count("<"), cell.count('"')) == (2, 6)
