"""What fuzzing starts from, and what it has found."""

import contextlib
import dataclasses
import datetime
import json
import math

import numpy as np
import pytest

import jaxenv
from jaxenv import training, viewer
from jaxenv.core import registry
from jaxenv.games import drive, microrts
from jaxenv.games.drive.levels import scene_sets
from tests.every_game.games import every_game
from tests.stress.readers import READERS, REPLAYS, TESTS, header_of

pytestmark = pytest.mark.filterwarnings("error")

ODD_VALUES = [
    0,
    -1,
    1.5,
    1e30,
    math.inf,
    math.nan,
    10**400,
    True,
    None,
    "",
    "\0",
    "~nobody_here/x",
    "x" * 5000,
]
ODD_VALUES += [[], [[]], [0], ["", 1], [[1], 2], {}, {"a": [1]}, datetime.date(2000, 1, 1)]


@pytest.mark.parametrize("name", READERS)
def test_a_good_file_is_read_and_a_damaged_one_refused(name, tmp_path):
    read, (good, *_) = READERS[name]
    read(tmp_path, good)
    with pytest.raises(ValueError, match=r"\w"):
        read(tmp_path, good[: len(good) // 2] + b"\xff[")


@every_game
def test_any_value_that_a_file_can_give_an_option_is_taken_or_refused(name):
    faults = []
    for option in (field.name for field in dataclasses.fields(jaxenv.make(name))):
        for value in ODD_VALUES:
            try:
                with contextlib.suppress(ValueError, OSError):  # such as a file's name being too long
                    hash(registry.make_from_plain(name, {option: value}))
            except Exception as error:
                faults.append(f"{option} = {value!r:.20}: {error!r:.80}")
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    "load",
    [microrts.load_map, drive.load_scene, viewer.load_replay, training.load_config, training.load_policy],
)
def test_a_path_that_begins_with_a_tilde_need_not_name_a_user(load):
    with pytest.raises(ValueError, match="~nobody_here"):
        load("~nobody_here/file.json")


@pytest.mark.parametrize("value", ["~nobody_here/x", "\\u0000", "x" * 5000], ids=["tilde", "null", "long"])
def test_a_configs_text_that_can_be_no_path_is_named_as_any_other(value, tmp_path):
    with pytest.raises(ValueError, match="Unknown observation"):
        READERS["config"][0](tmp_path, f'[game]\nname = "microrts"\nobservation = "{value}"'.encode())


def test_a_replay_cannot_ask_for_a_data_set_to_be_built(tmp_path, monkeypatch):
    with np.load(TESTS / "drive" / "replays" / "format_1.replay") as arrays:
        header = json.loads(arrays["header"].tobytes())
        header["options"]["scenes"] = "generated:100000"
        np.savez(
            tmp_path / "game.npz",
            **{**arrays, "header": np.frombuffer(json.dumps(header).encode(), np.uint8)},
        )
    monkeypatch.delattr(scene_sets.generator, "generate_scene")
    with pytest.raises(ValueError, match=r"the replay is damaged: params\.levels"):
        viewer.load_replay(tmp_path / "game.npz")


def test_a_replay_cannot_claim_inner_actions_for_a_game_without_them(tmp_path):
    header = json.loads(header_of(REPLAYS[1])) | {"has_inner_actions": True}
    with pytest.raises(ValueError, match="the replay is damaged: sc2 has no inner actions"):
        READERS["replay_header"][0](tmp_path, json.dumps(header).encode())


@pytest.mark.parametrize(
    "text", ["update,steps,\n1,8,\n", "update,steps\n  \n1,8\n,\n", "\nupdate, steps\r\n1 ,8"]
)
def test_blank_rows_and_columns_among_the_metrics_are_left_out(text, tmp_path):
    (tmp_path / "metrics.csv").write_text(text)
    assert training.read_metrics(tmp_path) == [{"update": 1, "steps": 8}]


@pytest.mark.parametrize(
    "text", ["UPDATE,STEPS\n1,8\n", "update;steps\n1;8\n", "My run\nupdate,steps\n1,8\n"]
)
def test_metrics_under_another_header_are_refused_rather_than_lost(text, tmp_path):
    (tmp_path / "metrics.csv").write_text(text)
    with pytest.raises(ValueError, match="its first line must have the column 'update', between commas"):
        training.read_metrics(tmp_path)


def test_a_float32_option_is_taken_without_a_warning_unless_it_is_infinite():
    assert jaxenv.make("pistonball", time_penalty=np.float32(-0.5)).time_penalty == -0.5
    with pytest.raises(ValueError, match="time_penalty must be a finite number"):
        jaxenv.make("pistonball", time_penalty=np.float32("inf"))
