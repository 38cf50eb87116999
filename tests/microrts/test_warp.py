"""`impl="warp"`. The recordings of the original's bots are replayed through it with the other bots' tests."""

import sys

import jax
import numpy as np
import pytest
import warp as wp

import jaxenv
from jaxenv import viewer
from jaxenv.games.microrts import UnitType
from jaxenv.games.microrts.bots import rush_orders
from jaxenv.games.microrts.bots.rush_plans import Task
from jaxenv.games.microrts.bots.scene import Scene
from jaxenv.games.microrts.bots.warp_kernels import launch
from jaxenv.games.microrts.bots.warp_kernels.rush_orders import serve_units
from jaxenv.games.microrts.config.units import UNIT_TABLES, ActionType
from jaxenv.games.microrts.state import words
from jaxenv.training import load_config
from jaxenv.training.runs.assembly import make_trainer
from jaxenv.training.runs.loading import make_game
from tests.helpers import KEY

HEIGHT, WIDTH = 7, 10


def random_boards(count):
    """Far more crowded and short of funds than real games, with plans that need make no sense."""
    random, shape = np.random.default_rng(0), (count, HEIGHT, WIDTH)
    occupied = random.random(shape) < random.uniform(0.05, 0.6, (count, 1, 1))
    unit_type = random.choice(len(UnitType), shape, p=[0.1, 0.1, 0.1, 0.4, 0.1, 0.1, 0.1])
    owner = np.where(unit_type == UnitType.RESOURCE, -1, random.integers(2, size=shape))
    units = (
        words.TYPE.put(unit_type) | words.OWNER.put(owner) | words.CARRIED.put(random.integers(2, size=shape))
    )
    units = np.where(occupied, units, words.WALL.put(random.random(shape) < 0.05))
    running = words.ACTION.put(random.integers(1, 6, shape)) | words.DIRECTION.put(
        random.integers(4, size=shape)
    )
    running |= words.PRODUCT.put(random.integers(3, 7, shape))
    orders = running * (occupied & (owner >= 0) & (random.random(shape) < 0.2))
    age = random.permuted(np.indices((count, HEIGHT * WIDTH), np.int32)[1], axis=1).reshape(shape)
    unseen = ~occupied & (random.random(shape) < random.choice([0, 0.1], (count, 1, 1)))
    player, stock = random.integers([[2], [25]], size=(2, count), dtype=np.int32)
    scene = Scene(units, orders, age, unseen, player, stock, np.zeros(count, np.int32))

    is_building = (unit_type < UnitType.WORKER).reshape(count, -1)
    task = np.where(is_building, Task.TRAIN, random.integers(Task.ATTACK, len(Task), is_building.shape))
    task *= random.random(task.shape) < 0.9
    rank, (target, base) = (
        random.integers(3, size=task.shape),
        random.integers(-1, HEIGHT * WIDTH, (2, *task.shape)),
    )
    plans = np.stack([age.reshape(count, -1), task, rank, target, base], axis=-1, dtype=np.int32)
    return scene, random.integers(UnitType.WORKER, len(UnitType), count, np.int32), plans


@pytest.mark.slow
def test_the_kernel_gives_plain_jaxs_orders_on_random_boards_in_every_kind_of_batch():
    def of_slots(module):
        return jax.vmap(lambda *board: module.make_orders(UNIT_TABLES[2], *board))

    boards = random_boards(600)
    expected = np.asarray(jax.jit(of_slots(rush_orders))(*boards))
    assert set(words.ACTION.get(expected).ravel()) == set(ActionType)
    np.testing.assert_array_equal(jax.jit(of_slots(launch))(*boards), expected)

    in_threes = jax.tree.map(lambda leaf: leaf.reshape(-1, 3, *leaf.shape[1:]), boards)
    split = jax.P("env")
    mesh = jax.sharding.Mesh(jax.devices(), "env")
    sharded = jax.shard_map(jax.vmap(of_slots(launch)), mesh=mesh, in_specs=split, out_specs=split)
    np.testing.assert_array_equal(np.reshape(jax.jit(sharded)(*in_threes), expected.shape), expected)


@pytest.mark.slow
def test_the_kernel_compiles_for_an_h100(tmp_path):
    (binary,) = wp.compile_aot_module(serve_units.module, arch=90, module_dir=tmp_path, use_ptx=False)
    assert "sm90" in binary.name
    assert b"serve_units" in binary.read_bytes()


@pytest.mark.slow
def test_a_replay_opens_without_warp(tmp_path, monkeypatch):
    env = jaxenv.make("microrts", map="basesWorkers4x4", max_steps=120, impl="warp")
    replay = viewer.record(env, ["worker_rush", "passive"], seed=0)
    replay.save(tmp_path / "game.replay")
    monkeypatch.setitem(sys.modules, "warp", None)
    *_, end = viewer.load_replay(tmp_path / "game.replay").moments()
    assert end.returns[0] == replay.returns[0] > 0


@pytest.mark.slow
def test_a_checkpoint_has_the_same_arrays_under_both():
    def arrays(impl):
        return jax.eval_shape(make_trainer(load_config("microrts_8x8", {"game.impl": impl})).init, KEY)

    assert arrays("warp") == arrays("jax")


def test_without_warp_the_option_says_what_to_install_and_a_runs_game_still_opens(monkeypatch):
    config = load_config("microrts_8x8", {"game.impl": "warp"})
    assert make_trainer(config).batch.env.unwrapped.bot("worker_rush").impl == "warp"
    monkeypatch.setitem(sys.modules, "warp", None)
    with pytest.raises(ValueError, match=r'pip install "jaxenv\[warp\]"'):
        make_trainer(config)
    assert make_game(config).impl == "jax"
