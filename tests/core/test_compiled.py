"""Compiled code goes with its environment, and is shared where only `params` differ."""

import gc
import pickle
import weakref
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, specs
from jaxenv.kit import rarely
from jaxenv.kit.compiled import RECENT_PROGRAMS_KEPT
from jaxenv.testing import check_env
from tests.helpers import KEY


@contextmanager
def compilations():
    """The names of what is lowered inside, which is all that JAX has not compiled in this process."""
    names = []

    def listen(event, seconds, fun_name="", **_):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield names
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def live_programs():
    gc.collect()
    gc.collect()  # the first one empties JAX's caches
    return len(jax.devices()[0].client.live_executables())


def pistonball(**options):
    return jaxenv.make("pistonball", n_pistons=3, observation="vector", **options)


def first_step(env, action):
    batch = Batch(env, 2)
    return jax.device_get(batch.step(batch.reset(KEY)[0], action)[1])


STILL = np.zeros((3, 2, 1), np.float32)


@dataclass(frozen=True, kw_only=True)
class Clock(jaxenv.Environment):
    """It shows its limit and pays its wage, and both its rules and its generator close over it."""

    wage: int = 1
    num_players = 1
    action_spec = specs.Discrete(2)
    observation_spec = specs.Box(0, 10**6, (), np.int32)

    def make_params(self):
        return jaxenv.Params(levels=jaxenv.LevelGenerator(self.level))

    def level(self, key):
        return jnp.int32(self.wage)

    def start(self, key, level, params):
        return jaxenv.State()

    def transition(self, key, state, action, params):
        return state, jaxenv.Feedback(rarely(action[0] == 0, lambda paid: paid + self.wage, jnp.float32(0)))

    def observe(self, state, params):
        return jnp.full(1, self.max_steps, jnp.int32)


def test_500_environments_that_differ_in_params_compile_once_and_leave_nothing_behind():
    mappings = Path("/proc/self/maps")
    first_step(pistonball(), STILL)
    programs, mapped = live_programs(), len(mappings.read_bytes().splitlines())
    with compilations() as compiled:
        for index in range(500):
            env = pistonball(max_steps=1 + index % 2, time_penalty=-100.0 * index, ball_friction=index / 500)
            ts = first_step(env, STILL)
            assert ts.truncated[0, 1] == (index % 2 == 0)
            assert abs(ts.reward[0, 1] + 100 * index) < 50
    last = weakref.ref(env)
    del env
    assert last() is None
    assert not compiled
    assert live_programs() <= programs
    assert len(mappings.read_bytes().splitlines()) < mapped + 100


def test_code_goes_with_its_environment_whatever_closes_over_that():
    def play(wage):
        env = Clock(wage=wage)
        batch = Batch(jaxenv.FrameSkip(env, 1), 2)

        def policy(weights, memory, key, ts):
            return 0 * batch.sample_action(key, ts), None, None

        assert batch.rollout(KEY, policy, batch.reset(KEY), 1)[1].reward.sum() == 2 * wage
        assert env.step(KEY, env.reset(KEY)[0], np.zeros(1, np.int32))[1].reward == wage
        return weakref.ref(env)

    dropped = [play(wage) for wage in range(RECENT_PROGRAMS_KEPT)]
    programs = live_programs()
    for wage in range(RECENT_PROGRAMS_KEPT, 2 * RECENT_PROGRAMS_KEPT):
        play(wage)
    assert live_programs() <= programs
    assert [env() for env in dropped] == [None] * RECENT_PROGRAMS_KEPT


def test_environments_in_use_keep_their_code_however_many_there_are():
    class OwnBatch(Batch):
        pass

    batches = [OwnBatch(Clock(wage=wage), 1) for wage in range(RECENT_PROGRAMS_KEPT + 1)]
    for batch in batches:
        batch.reset(KEY)
    with compilations() as compiled:
        for batch in batches:
            OwnBatch(batch.env, 1).reset(KEY)
    assert not compiled
    assert pickle.loads(pickle.dumps(batches[0].env)) == batches[0].env


@dataclass(frozen=True)
class ShowsLimit(jaxenv.Wrapper):
    def observe(self, state, params):
        return jnp.full((3, 1), self.env.max_steps)


class SubclassShowsLimit(type(pistonball())):
    def observe(self, state, params=None):
        return jnp.full((3, 1), self.max_steps)


@pytest.mark.parametrize(
    "make",
    [
        lambda limit: Clock(max_steps=limit),
        lambda limit: jaxenv.FrameSkip(ShowsLimit(pistonball(max_steps=limit))),
        lambda limit: SubclassShowsLimit(n_pistons=3, max_steps=limit),
    ],
    ids=["game", "wrapper", "subclass"],
)
def test_a_users_code_that_reads_an_option_itself_gets_its_own_value(make):
    envs = [make(limit) for limit in (5, 6)]
    assert [int(env.reset(KEY)[1].obs.max()) for env in envs] == [5, 6]


@dataclass(frozen=True, kw_only=True)
class Declares(Clock):
    params_options: ClassVar = ("max_steps",)

    def make_params(self):
        return jaxenv.Params()

    def observe(self, state, params):
        return params.max_steps[None]


def test_a_users_game_shares_code_between_the_options_that_it_declares():
    assert Declares(max_steps=5).reset(KEY)[1].obs == 5
    with compilations() as compiled:
        assert Declares(max_steps=6).reset(KEY)[1].obs == 6
    assert not compiled


@dataclass(frozen=True, kw_only=True)
class DeclaresTooMuch(Declares):
    params_options: ClassVar = ("max_steps", "wage")


def test_check_env_finds_a_declared_option_that_the_code_reads():
    with pytest.raises(AssertionError, match="params_options must be read only through params"):
        check_env(DeclaresTooMuch())


def test_shared_code_may_not_read_the_default_params():
    class Forgets(Declares):
        params_options = ("max_steps",)

        def observe(self, state, params):
            return self.params.max_steps[None]

    with pytest.raises(TypeError, match="must use the params that it is given"):
        Forgets().reset(KEY)
