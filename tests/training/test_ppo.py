import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch, specs
from jaxenv.training import (
    PPO,
    Config,
    DiagonalNormal,
    MaskedCategorical,
    NetworkConfig,
    PPOConfig,
    make_trainer,
)
from jaxenv.training.algorithms.collector import Actors
from jaxenv.training.networks.action_leaves import ContinuousLeaf, DiscreteLeaf
from jaxenv.training.networks.agent import Agent, AgentInput
from tests.helpers import KEY, assert_trees_equal
from tests.toys import NEVER, Fuses
from tests.training.games import Board, Cues

SHORT = PPOConfig(rollout_steps=8, sequence_steps=4, minibatches=2)


def random_weights(agent):
    """Unlike fresh weights, these give outputs that depend strongly on the inputs."""
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(agent.init, KEY)
    return jax.tree.map(lambda leaf: rng.normal(0, 0.3, leaf.shape).astype(np.float32), shapes)


def collect(ppo, weights, steps, change=lambda position: position):
    position = change(jax.jit(ppo.collector.start)(KEY, ppo.batch.params))
    return jax.jit(ppo.collector.collect, static_argnums=3)(
        Actors(weights), position, KEY, steps, ppo.batch.params
    )[1]


def test_a_truncation_is_valued_on_the_real_final_observation_and_skipped_ticks_are_discounted():
    game = Fuses(levels=((NEVER, 2),), max_steps=5)
    network = NetworkConfig(width=8, central_critic=True)
    ppo = PPO(Batch(jaxenv.FrameSkip(game, 3, discount=0.5), 1), SHORT, network)
    weights = random_weights(ppo.agent)
    rollout = collect(ppo, weights, 3)
    played = jax.tree.map(lambda leaf: leaf[:, 0], rollout.outcomes)
    assert played.active.tolist() == [[True, True], [True, False], [True, True]]
    assert played.truncated[:, 0].tolist() == [False, True, False]
    assert played.ticks[:, 0].tolist() == [3, 2, 3]

    actions = np.asarray(rollout.decisions.choices[0])[:, 0, :, 0, 0]
    assert played.reward[0, :, 0].tolist() == ((1 + actions[0]) * [1.75, 1.5]).tolist()
    final = {
        "step": np.int32([5, 5]),
        "fuse": np.int32([NEVER, 2]),
        "total": np.int32([3 * actions[0, 0] + 2 * actions[1, 0], 2 * actions[0, 1]]),
        "luck": rollout.inputs.obs["luck"][0, 0],
    }
    own = {name: leaf if name == "luck" else leaf[0] for name, leaf in final.items()}
    value = jax.jit(ppo.agent.value)
    expected = value(weights, None, AgentInput(own, 0, False, final))
    np.testing.assert_allclose(played.final_value[1, 0], expected, rtol=1e-5)
    assert abs(expected - played.value[2, 0]) > 0.01, "the next episode's first observation would not do"
    others_differ = final | {"total": final["total"] + np.int32([0, 9])}
    assert abs(expected - value(weights, None, AgentInput(own, 0, False, others_differ))) > 0.01


def test_an_episode_does_not_depend_on_the_memory_of_the_one_before():
    ppo = PPO(Batch(Cues(), 4), SHORT, NetworkConfig(width=8, memory="gru"))
    weights = random_weights(ppo.agent)

    def mid_episode(memory):
        def change(position):
            batch = position.batch.replace(episode_length=position.batch.episode_length + 1)
            return position._replace(batch=batch, memory=position.memory + memory)

        return collect(ppo, weights, 6, change).outcomes.value

    blank, full = mid_episode(0), mid_episode(1)
    assert (blank[:3] != full[:3]).all()
    np.testing.assert_array_equal(blank[3:], full[3:])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Haunted(Fuses):
    """What a player sees once it is dead is `ghost`."""

    ghost: float = 0.0
    observation_spec = specs.Box(-np.inf, np.inf, (1,))

    def observe(self, state, params):
        return jnp.where(state.steps >= state.fuses, self.ghost, state.total)[:, None].astype(jnp.float32)


@pytest.mark.parametrize("memory", ["none", "gru"])
def test_inactive_players_add_nothing_and_the_loss_sees_the_rollouts_own_probabilities(memory):
    def after_update(ghost):
        game = Haunted(levels=((2, NEVER, 0),), max_steps=5, ghost=ghost)
        settings = SHORT.model_copy(update={"minibatches": 1, "epochs": 1})
        ppo = PPO(Batch(game, 4), settings, NetworkConfig(width=8, memory=memory))
        state, metrics = ppo.update(ppo.init(KEY)._replace(weights=random_weights(ppo.agent)))
        return state.weights, metrics

    (weights, metrics), haunted = after_update(0.0), after_update(np.nan)
    assert_trees_equal((weights, metrics), haunted)
    assert metrics["agent_steps"] == 4 * (8 + 4)
    assert abs(metrics["approximate_kl"]) < 1e-6 < metrics["gradient_norm"]


@pytest.mark.slow
def test_the_size_of_a_chunk_does_not_change_what_is_learned():
    def optimizer_after(chunk_steps):
        settings = SHORT.model_copy(update={"chunk_steps": chunk_steps, "epochs": 1})
        ppo = PPO(Batch(Cues(), 4), settings, NetworkConfig(width=8))
        return np.hstack(jax.tree.map(np.ravel, jax.tree.leaves(ppo.update(ppo.init(KEY))[0].optimizer)))

    np.testing.assert_allclose(optimizer_after(5), optimizer_after(64), atol=1e-6)


@pytest.mark.slow
def test_level_replay_turns_to_the_level_whose_rewards_surprise_most():
    class Lottery(Fuses):
        def transition(self, key, state, action, params):
            prize = jax.random.normal(key, (1,)) * (state.level == 1)
            return state, jaxenv.Feedback(prize, state.steps + 1 >= state.fuses)

    sampler = jaxenv.samplers.Prioritized(score=None)
    ppo = PPO(Batch(Lottery(levels=((2,), (3,), (1,))), 16, sampler=sampler), SHORT, NetworkConfig(width=8))
    state = ppo.update(ppo.update(ppo.init(KEY))[0])[0].position.batch
    assert state.sampler.scores[1] > 3 * max(state.sampler.scores[0], state.sampler.scores[2]) > 0
    assert (state.game.level == 1).mean() > 0.7


@pytest.mark.slow
def test_a_league_plays_both_seats_favours_even_matches_and_keeps_past_policies():
    league = {"opponents": ["random"], "self_play": 1, "past": 2, "snapshots": 2, "snapshot_every": 12}
    settings = {"num_envs": 64, "rollout_steps": 9, "learning_rate": 1e-2, "minibatches": 2}
    ppo = make_trainer(Config(game={"name": "cues"}, league=league, network={"width": 16}, ppo=settings))
    assert ppo.league.names == ("random",) * 2 + ("past",) * 4 + ("self",)
    state, history, games = ppo.init(KEY), [], 0
    for _ in range(40):
        state, metrics = ppo.update(state)
        history.append(jax.tree.leaves(state.weights)[1])
        games += metrics["games"]
    assert games.sum() == 40 * 64 * 3
    assert (games > 100).all()

    def update_of(weights):
        return [np.array_equal(each, jax.tree.leaves(weights)[1]) for each in history].index(True)

    assert [update_of(snapshot) for snapshot in state.league.snapshots] == [38, 25]
    score, chances = state.league.score, ppo.game_params(state, ppo.batch.params).opponents.weights
    assert (score[:2] > 0.75).all(), "it beats chance two times in three, and draws the rest"
    assert (abs(score[2:] - 0.5) < 0.1).all(), "its past plays with trained weights"
    assert chances[:2].max() < 0.85 * chances[2:6].min()


def test_a_snapshot_is_not_replaced_while_a_game_is_played_against_it():
    league = {"past": 1, "snapshots": 2, "snapshot_every": 1}
    ppo = make_trainer(Config(game={"name": "cues"}, league=league))
    state, none = ppo.league.init(0.0)._replace(waited=jnp.int32(1)), jnp.zeros(4)
    assert ppo.league.params(state, ppo.batch.params).opponents.weights.tolist() == [0, 0, 0.25, 0.25]
    assert ppo.league.update(state, none, none, 7.0, jnp.array([3, 1])).snapshots == (0, 0)
    assert ppo.league.update(state, none, none, 7.0, jnp.array([3, 2])).snapshots == (7, 0)


def test_masked_choices_are_drawn_as_their_log_probability_says():
    spec = specs.MultiDiscrete((3, 2), reads=[[1, 0], [1, 1], [1, 1]])
    logits = jnp.log(jnp.array([1, 3, 50, 1, 4.0]))
    distribution = MaskedCategorical(logits, jnp.arange(5) != 2, spec.sizes, spec.reads)
    drawn = jax.vmap(distribution.sample)(jax.random.split(KEY, 4000))
    log_prob, entropy = distribution.log_prob(drawn), distribution.entropy()
    assert distribution.mode().tolist() == [1, 1]
    assert distribution.allows(jnp.array([[0, 1], [2, 0]])).tolist() == [True, False]
    chances = np.array([1 / 4, 3 / 20, 12 / 20])  # the first kind reads no argument
    kinds = np.where(drawn[:, 0] == 0, 0, drawn.sum(axis=1))
    np.testing.assert_allclose(np.bincount(kinds) / 4000, chances, atol=0.02)
    np.testing.assert_allclose(np.exp(log_prob), chances[kinds], rtol=1e-5)
    np.testing.assert_allclose(entropy, -(chances * np.log(chances)).sum(), rtol=1e-5)


def test_units_past_the_limit_are_counted_and_each_gets_its_turn():
    choices = DiscreteLeaf(specs.MultiDiscrete((3,), (2, 3)), max_units=2)
    mask = jnp.array([[1, 1, 0], [1, 0, 0], [0, 0, 0], [1, 0, 1], [1, 1, 1], [0, 0, 0]], bool)
    offers = jax.vmap(choices.select_units, (0, None))(jax.random.split(KEY, 50), mask)
    assert (offers.deferred == 1).all()
    assert {tuple(sorted(cells)) for cells in offers.cells.tolist()} == {(0, 3), (0, 4), (3, 4)}
    lone = choices.select_units(KEY, mask.at[:4].set(False))
    assert choices.to_action(lone, jnp.array([[2], [1]])).ravel().tolist() == [0, 0, 0, 0, 2, 0]


def test_a_continuous_choice_is_scaled_to_its_bounds_and_clipped_only_for_the_game():
    gaussian = ContinuousLeaf(specs.Box(np.array([10, 10, -np.inf]), np.array([20, 20, np.inf]), (3,)))
    choice = jnp.array([0.5, 3, -7])
    assert gaussian.to_action(None, choice).tolist() == [17.5, 20, -7]
    assert gaussian.to_choice(None, jnp.array([17.5, 20, -7])).tolist() == [0.5, 1, -7]
    log_prob = DiagonalNormal(jnp.zeros(3), jnp.zeros(3)).log_prob(choice)
    assert log_prob == pytest.approx(-(0.25 + 9 + 49) / 2 - 1.5 * np.log(2 * np.pi))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Agent(Cues(), NetworkConfig(kind="grid")), "needs a board"),
        (lambda: Agent(Board(), NetworkConfig(mirror=True)), "Board has no mirror"),
        (lambda: PPO(Batch(Cues(), 2, auto_reset=False)), "auto-resets"),
        (lambda: PPO(Batch(Cues(), 2), PPOConfig(num_envs=3)), "num_envs is 3"),
        (lambda: PPO(Batch(Cues(), 2), PPOConfig(rollout_steps=20), NetworkConfig(memory="gru")), "multiple"),
        (lambda: PPO(Batch(Cues(), 1), PPOConfig(rollout_steps=1)), "minibatches is more"),
    ],
)
def test_settings_that_do_not_fit_are_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
