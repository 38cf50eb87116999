"""An output replaces only a file of its own kind, and is refused before any work."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxenv import viewer
from jaxenv.cli import bench, run, suite
from jaxenv.cli.main import main
from jaxenv.core import registry
from jaxenv.games.drive import convert_scenes
from tests.drive.scenes import as_bin, car, scene
from tests.toys import Dot

RELEASED = Path(__file__).with_name("format_1")  # outputs of the first release
OLD_REPLAY = Path(__file__).parents[1] / "viewer" / "replays" / "format_1.replay"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a user's files in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(registry._games, "dot", Dot)
    for name in ("map.xml", "notes.gif", "mine.html"):
        Path(name).write_text("<!DOCTYPE html><title>Replay</title>")
    np.savez("arrays.npz", header=np.arange(3))
    shutil.copy(OLD_REPLAY, "game.replay")
    Path("link.replay").symlink_to("game.replay")
    Path("twin.replay").hardlink_to("game.replay")
    Path("dangling").symlink_to("new.gif")
    os.mkfifo("pipe.gif")
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run microrts --gif map.xml --map map.xml", "map.xml exists and is not a GIF"),
        ("run dot --gif notes.gif", "is not a GIF"),
        ("run dot --gif pipe.gif", "is not a GIF"),
        ("watch dot --out notes.gif --save-replay new.replay", "is not a GIF"),
        ("watch dot --out mine.html", "is not a page that jaxenv wrote"),
        ("watch dot --save-replay map.xml", "is not a jaxenv replay"),
        ("watch dot --save-replay arrays.npz", "is not a jaxenv replay"),
        ("watch game.replay --save-replay game.replay", "must be different files"),
        ("watch game.replay --save-replay link.replay", "must be different files"),
        ("watch link.replay --save-replay twin.replay", "must be different files"),
        ("watch dot --out new.gif --save-replay ./new.gif", "must be different files"),
        ("watch dot --out new.gif --save-replay dangling", "must be different files"),
        ("bench --all --out gs://bucket/bench", "gs://bucket/bench is a URL"),
        ("convert . gs://bucket/scenes", "gs://bucket/scenes is a URL"),
    ],
)
def test_a_command_refuses_before_any_work(command, message, folder, capsys, monkeypatch):
    for module, name in ((run, "make_batch"), (viewer, "record"), (viewer, "load_replay")):
        monkeypatch.delattr(module, name)
    before = contents(folder)
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert contents(folder) == before


@pytest.mark.parametrize("kind", ["replay", "page", "gif"])
def test_a_function_replaces_only_its_own_kind_or_an_empty_file(kind):
    replay = viewer.record(Dot(), ["random"])
    save = {
        "replay": replay.save,
        "page": lambda path: viewer.save_html(replay, path),
        "gif": lambda path: viewer.save_gif((frame for _, frame in viewer.frames(replay)), path),
    }[kind]
    shutil.copy(OLD_REPLAY, "replay")
    shutil.copy(RELEASED / "page.html", "page")
    Image.new("P", (1, 1)).save("gif", "GIF")
    Path("empty").touch()
    for name in ("empty", kind, kind):
        save(name)
    assert Path(kind).read_bytes() == Path("empty").read_bytes()
    for name in {"replay", "page", "gif", "mine.html"} - {kind}:
        before = Path(name).read_bytes()
        with pytest.raises(ValueError, match=f"{name} exists and is not a"):
            save(name)
        assert Path(name).read_bytes() == before


@pytest.fixture
def measured(monkeypatch):
    """Stands in for the timing, and lists the cases that it was asked for. Each is faster than the last."""
    names = []

    def measure_case(name, *_):
        names.append(name)
        released = json.loads((RELEASED / "bench.json").read_text())[0]
        yield {**released, "case": name, "rate": 1000.0 * len(names)}

    monkeypatch.setattr(suite, "measure_case", measure_case)
    monkeypatch.setattr(bench.jax, "clear_caches", lambda: None)  # or other tests would compile again
    return names


def test_bench_keeps_the_other_cases_in_a_table_for_each_setting(measured):
    shutil.copytree(RELEASED, "bench")
    for arguments in ("drive nmmo", "pistonball", "nmmo --steps 5"):
        assert main(["bench", "--all", *arguments.split()]) == 0
    rows = json.loads(Path("bench/bench.json").read_text())
    assert [row["case"] for row in rows] == ["pistonball", "retired", "drive", "nmmo"]
    assert rows[1] == json.loads((RELEASED / "bench.json").read_text())[1]

    _, *tables = Path("bench/bench.md").read_text().split(", jax ")
    assert "steps 20" in tables[0]
    assert "| Pistonball, three 84x84 frames | 3,000 |" in tables[0]
    assert "| Drive, generated scenes | 1,000 |" in tables[0]
    assert "other settings not recorded" in tables[1]
    assert "| retired |" in tables[1]
    assert "steps 5" in tables[2]
    assert "| Neural MMO, whole episodes | 4,000 |" in tables[2]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("bench.json", lambda _: '[{"case": "mine"}]', "is not the results of"),
        ("bench.json", lambda old: old[:-9], "is not the results of"),
        ("bench.json", lambda old: old.replace('"case"', '"format_version": 3, "case"'), "newer format"),
        ("bench.md", lambda old: old + "\nMy notes.\n", "is not a table as"),
        ("bench.png", lambda _: "text", "is not a PNG"),
    ],
)
def test_bench_leaves_files_that_are_not_its_own(name, change, message, measured, folder, capsys):
    path = Path(shutil.copytree(RELEASED, "bench"), name)
    path.touch()
    path.write_text(change(path.read_text()))
    before = contents(folder)
    assert main(["bench", "--all", "drive"]) == 2
    assert message in capsys.readouterr().err
    assert (contents(folder), measured) == (before, [])


def test_convert_overlooks_what_a_file_manager_leaves():
    for name in ("source/._a.bin", "source/.DS_Store", "out/.DS_Store", "out/Thumbs.db"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("clutter")
    Path("source/a.bin").write_bytes(as_bin(scene(car(0))))
    assert convert_scenes("source", "out") == ([Path("source/a.bin")], [])
    assert {path.name for path in Path("out").iterdir()} == {
        "000000.npz",
        "jaxenv.json",
        ".DS_Store",
        "Thumbs.db",
    }
