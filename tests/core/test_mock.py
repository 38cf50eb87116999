import jax
import numpy as np
import pytest

import jaxenv
from jaxenv import training
from tests.helpers import KEY, rollout
from tests.toys import Fuses


class Untouchable(Fuses):
    start = transition = observe = action_mask = make_params = None


@pytest.mark.parametrize(
    ("name", "options"),
    [*((name, {}) for name in jaxenv.registered()), ("microrts", {"observation": "compact"})],
)
def test_a_mock_has_the_games_shapes_and_allows_everything(name, options):
    game, mock = jaxenv.make(name, **options), jaxenv.mock(name, **options)
    real, found = (jax.eval_shape(env.reset, KEY)[1].replace(info={}) for env in (game, mock))
    assert found == real
    assert mock.teams == game.teams
    assert mock.action_spec == game.action_spec
    for mask in jax.tree.leaves(mock.expand_mask(mock.reset(KEY)[1].action_mask)):
        # The packed form has no bits for the 21 cells that no unit can attack.
        assert (np.sum(~mask, axis=-1) == (21 if options else 0)).all()


def test_episodes_have_the_given_length_and_the_rules_are_never_called():
    history = rollout(jaxenv.Batch(jaxenv.mock(Untouchable(), episode_length=3), 4), 7)[1]
    assert history.truncated.all(axis=(1, 2)).nonzero()[0].tolist() == [2, 5]
    assert (history.info["episode_return"][5] == 3).all()


def test_ppo_builds_its_grid_network_on_a_mock():
    batch = jaxenv.Batch(jaxenv.mock("microrts", map="basesWorkers4x4", observation="compact"), 4)
    ppo = training.PPO(batch, network=training.NetworkConfig(kind="grid", mirror=True))
    assert jax.eval_shape(ppo.train, KEY)[1]["entropy"].shape == (ppo.num_updates,)
