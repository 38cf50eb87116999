"""Each reader as a function of bytes, with good files to start from. Bad ones must raise ValueError."""

import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np

import jaxenv
from jaxenv import training, viewer
from jaxenv.cli import bench_results
from jaxenv.core import registry
from jaxenv.games.drive import load_scene
from jaxenv.games.microrts import parse_map
from jaxenv.games.nmmo.levels import load_map
from jaxenv.games.sc2 import load_scenario
from jaxenv.training.runs.checkpoints import Checkpoint
from tests.drive.scenes import as_bin, as_json, car, light, scene
from tests.drive.waymo_files import as_scenario, as_tfrecord
from tests.microrts.test_maps import MAP
from tests.nmmo.test_curricula import FILE as CURRICULUM

TESTS = Path(__file__).parents[1]
PREPARED = TESTS / "drive" / "prepared" / "format_1"
RUN = TESTS / "training" / "runs" / "format_1"
REPLAYS = [TESTS / folder / "replays" / "format_1.replay" for folder in ("viewer", "sc2")]
REPLAY_WITH_STATES = TESTS / "viewer" / "replays" / "format_2_pistonball.replay"
STREET = scene(car(0, speed=20), car(9, 3, 1, 5), lights=np.array([light(20)]))


def written(path, content):
    path.write_bytes(content)
    return path


def read_scene(path):
    jaxenv.make("drive", scenes=load_scene(path)).level_store.load(0)


def read_index(folder, content):
    shutil.copytree(PREPARED, folder, dirs_exist_ok=True)
    written(folder / "jaxenv.json", content)
    jaxenv.make("drive", scenes=folder).level_store.load(0)


def read_config(folder, content):
    game = training.load_config(written(folder / "config.toml", content)).game
    registry.make_from_plain(game.name, game.options)


def read_replay_header(folder, content):
    """Inside a sound archive, whose checksums would otherwise refuse every change."""
    source = REPLAY_WITH_STATES if b"pistonball" in content else REPLAYS[b"sc2" in content]
    with np.load(source) as arrays:
        np.savez(folder / "game.npz", **{**arrays, "header": np.frombuffer(content, np.uint8)})
    viewer.load_replay(folder / "game.npz")


def read_bench_results(folder, content):
    written(folder / "bench.json", content)
    bench_results.prepare_folder(folder)


def header_of(replay):
    return np.load(zipfile.ZipFile(replay).open("header.npy")).tobytes()


def as_npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def short_json(document):
    """With two samples of each log, so that a change is likely to hit something new."""
    for each in document["objects"]:
        each.update({name: value[:2] for name, value in each.items() if isinstance(value, list)})
    return json.dumps(document).encode()


READERS = {
    "microrts_map": (lambda _, content: jaxenv.make("microrts", map=parse_map(content)), [MAP.encode()]),
    "nmmo_map": (
        lambda folder, content: load_map(written(folder / "map.npy", content), 4),
        [as_npy(np.ones((4, 4), int))],
    ),
    "nmmo_curriculum": (
        lambda folder, content: jaxenv.make("nmmo", tasks=written(folder / "tasks.toml", content)),
        [CURRICULUM.encode()],
    ),
    "sc2_scenario": (
        lambda folder, content: load_scenario(written(folder / "scenario.toml", content)),
        [path.read_bytes() for path in sorted(TESTS.parent.glob("jaxenv/games/sc2/levels/battles/*.toml"))],
    ),
    "bin_scene": (
        lambda folder, content: read_scene(written(folder / "scene.bin", content)),
        [as_bin(STREET)],
    ),
    "json_scene": (
        lambda folder, content: read_scene(written(folder / "scene.json", content)),
        [short_json(as_json(STREET))],
    ),
    "waymo_scenario": (
        lambda folder, content: read_scene(written(folder / "scene.tfrecord", as_tfrecord(content))),
        [as_scenario(STREET.with_samples(2))],
    ),
    "tfrecord": (
        lambda folder, content: read_scene(written(folder / "scene.tfrecord", content)),
        [as_tfrecord(as_scenario(STREET))],
    ),
    "prepared_scenes": (read_index, [(PREPARED / "jaxenv.json").read_bytes()]),
    "config": (read_config, [path.read_bytes() for path in training.built_in_configs().values()]),
    "replay": (
        lambda folder, content: viewer.load_replay(written(folder / "game.replay", content)),
        [REPLAY_WITH_STATES.read_bytes(), REPLAYS[1].read_bytes()],
    ),
    "replay_header": (read_replay_header, list(map(header_of, [REPLAY_WITH_STATES, *REPLAYS]))),
    "bench_results": (read_bench_results, [(TESTS / "outputs" / "format_1" / "bench.json").read_bytes()]),
    "checkpoint": (
        lambda folder, content: Checkpoint.open(written(folder / "jaxenv.json", content).parent),
        [(RUN / "checkpoints" / "30" / "jaxenv.json").read_bytes()],
    ),
    "metrics": (
        lambda folder, content: training.read_metrics(written(folder / "metrics.csv", content).parent),
        [(RUN / "metrics.csv").read_bytes()[:1500].rpartition(b"\n")[0]],
    ),
}
