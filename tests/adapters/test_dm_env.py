import unittest

import numpy as np
import pytest
from dm_env import StepType, test_utils

import jaxenv
from jaxenv.adapters.dm_env import Env
from tests.toys import NEVER, TOYS, Dot, Fuses

pytestmark = pytest.mark.filterwarnings("error")


class TestOneLearner(test_utils.EnvironmentTestMixin, unittest.TestCase):
    """Every game here ends within the checker's 20 steps."""

    def make_object_under_test(self):
        return Env(TOYS["fuses"], "random", with_mask=True)


class TestSeveralLearners(TestOneLearner):
    def make_object_under_test(self):
        return Env(TOYS["drift"])


class TestPixels(TestOneLearner):
    def make_object_under_test(self):
        return Env(Dot())


class TestMock(TestOneLearner):
    def make_object_under_test(self):
        return Env(jaxenv.mock("microrts", map="basesWorkers4x4", observation="compact"), with_mask=True)


def test_termination_has_discount_0_and_truncation_1():
    env = Env(Fuses(levels=((2, NEVER),), max_steps=3))
    steps = [env.step(np.array([1, 2])) for _ in range(5)]
    assert [step.step_type for step in steps] == [StepType(kind) for kind in (0, 1, 1, 2, 0)]
    assert [step.discount.tolist() for step in steps[1:4]] == [[1, 1], [0, 1], [0, 1]]
    assert [step.reward.tolist() for step in steps[1:4]] == [[2, 3], [2, 3], [0, 3]]
    assert steps[3].observation["step"].tolist() == [3, 3]

    alone = Env(Fuses(levels=((1, NEVER),)), "random")
    alone.reset()
    assert alone.step(0)[:3] == (StepType.LAST, 1, 0)
    assert alone.info["episode_length"] == 1
