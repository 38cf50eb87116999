"""Cloning, warm starts, schedules and value heads."""

import dataclasses
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxenv
from jaxenv import Batch
from jaxenv.training import (
    PPO,
    AgentInput,
    Clone,
    MaskedCategorical,
    NetworkConfig,
    Teacher,
    choose_levels,
    evaluate,
    load_config,
    load_policy,
    make_trainer,
    read_metrics,
    value_at,
)
from jaxenv.training.algorithms.collector import Actors
from jaxenv.training.runs.config_file import as_toml
from tests.helpers import KEY, assert_trees_equal
from tests.training.games import Cues, Namer
from tests.training.small_runs import STEPS_PER_UPDATE, small_config, small_run

CLONING = {"algorithm": "clone", "teacher": {"policy": "namer"}}


@pytest.fixture(scope="module")
def cloned(tmp_path_factory):
    run = tmp_path_factory.mktemp("stages") / "cloned"
    small_run(run, **CLONING)
    return run


def test_a_schedule_joins_its_points_and_is_level_beyond_them():
    schedule = ((100, (1, 0)), (200, (3, 8)), (400, (0, 8)))
    values = jax.vmap(lambda steps: value_at(schedule, steps))(jnp.array([0, 150, 300, 1e9]))
    assert values.tolist() == [[1, 0], [2, 4], [1.5, 8], [0, 8]]


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            {"ppo": {"learning_rate": [[5, 0.1], [5, 0.2]]}},
            "In ppo.learning_rate, a schedule's steps must rise",
        ),
        ({"ppo": {"learning_rate": [0.1, 0.2]}}, "and 0.1 is not such a pair"),
        ({"ppo": {"learning_rate": []}}, "needs from 1 to 1,000 points"),
        ({"ppo": {"learning_rate": 0}}, "ppo.learning_rate should be greater than 0"),
        ({"ppo": {"entropy_weight": [[0.01, 0]]}}, "0.01 is not a whole number of steps"),
        ({"ppo": {"entropy_weight": [[0, -1]]}}, "ppo.entropy_weight should be greater than or equal to 0"),
        ({"ppo": {"learning_rate": [[0, 1]], "final_learning_rate": 1}}, "final_learning_rate's place"),
        ({"params": {"max_step": 3}}, "Did you mean 'max_steps'"),
        ({"params": {"max_steps": [[0, 3], [9, 0]]}}, "params.max_steps does not fit: .*not 0"),
        ({"params": {"max_steps": [[0, 2.5]]}}, "params.max_steps does not fit"),
        ({"params": {"max_steps": [[0, [1, 2]]]}}, r"each value needs shape \(\)"),
        ({"params": {"max_steps": "long"}}, "not a finite number"),
        ({"params": {"levels": 1}}, "levels is not a number"),
        ({"ppo": {"value_heads": [{"reward": "outcom"}]}}, "Did you mean 'outcome'"),
        ({"ppo": {"value_heads": [{"reward": "outcome", "mix": [1, 2]}]}}, "2 weights in its mix"),
        ({"ppo": {"value_heads": [{"weight": 0}]}}, "every value head is zero"),
        ({"ppo": {"value_heads": [{"discont": 0}]}}, "Did you mean 'discount'"),
        ({"algorithm": "clone"}, "Cloning needs a teacher"),
        ({"algorithm": "clon"}, "Did you mean 'clone'"),
        ({"teacher": {"weight": 2}}, r"\[teacher\] needs a policy"),
        ({"teacher": {"policy": "namer", "share": 0.5}}, "teacher.share must be 0"),
        ({**CLONING, "wrappers": ["shifted"]}, "not those of the learner's Shifted"),
        ({"algorithm_options": {"speed": 1}}, "'ppo' takes no options"),
        ({"init": "/nowhere"}, "There is no checkpoint in /nowhere"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tables, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        small_run(tmp_path / "run", **tables)
    assert not (tmp_path / "run").exists()


def test_schedules_survive_being_written_out(tmp_path):
    heads = [{"weight": [[0, 1], [9, 0]]}, {"reward": "outcome", "discount": 1}]
    config = small_config(ppo={"value_heads": heads}, params={"opponents": {"weights": [[0, [1, 2]]]}})
    (tmp_path / "config.toml").write_text(as_toml(config))
    assert load_config(tmp_path / "config.toml") == config
    assert config.params == {"opponents.weights": ((0, (1, 2)),)}


@pytest.mark.slow
def test_the_rate_the_entropy_weight_and_params_follow_their_schedules():
    end = 4 * STEPS_PER_UPDATE
    schedules = {"learning_rate": [[0, 0.04], [end, 0]], "entropy_weight": [[0, 0], [end, 0.4]]}
    params = {"max_steps": [[0, 1], [end // 2, 3]]}
    _, metrics = make_trainer(small_config(5, ppo=schedules, params=params)).train(KEY)
    np.testing.assert_allclose(metrics["learning_rate"], [0.04, 0.03, 0.02, 0.01, 0], atol=1e-7)
    np.testing.assert_allclose(metrics["entropy_weight"], [0, 0.1, 0.2, 0.3, 0.4], atol=1e-7)
    assert metrics["episode_length"].tolist() == metrics["params/max_steps"].tolist() == [1, 2, 3, 3, 3]


@dataclasses.dataclass(frozen=True, kw_only=True)
class TwoAims(Cues):
    """The game pays for the cue, and its `info` counts each player's uses of the three actions."""

    def transition(self, key, state, action, params):
        state, feedback = super().transition(key, state, action, params)
        return state, feedback.with_info(uses=jax.nn.one_hot(action, 3))


TURN = 100  # the update after which the two tests of a turn in a schedule have their second setting


def trained_from(update, ppo):
    """The state and the last metrics of fresh weights that train for a while, from that update on."""
    state = ppo.init(KEY)._replace(updates=jnp.int32(update))
    for _ in range(40):
        state, metrics = ppo.update(state)
    return state, metrics


def turning(before, after):
    return (TURN * STEPS_PER_UPDATE - 1, before), (TURN * STEPS_PER_UPDATE, after)


@pytest.mark.slow
def test_each_value_head_has_its_own_reward_and_discount_and_the_mix_follows_a_schedule():
    heads = [
        {"discount": 1, "weight": turning(0, 1)},
        {"reward": "uses", "mix": [0, 0, 2], "discount": 0, "weight": turning(1, 0)},
    ]
    ppo = PPO(
        Batch(TwoAims(), 32), small_config(200, ppo={"value_heads": heads}).ppo, NetworkConfig(width=16)
    )
    each_cue = AgentInput(jnp.eye(3), jnp.zeros(3, int), jnp.zeros(3, bool))

    def values(state):
        return jax.vmap(ppo.agent.value, (None, None, 0))(state.weights, None, each_cue)

    # It cannot see the clock, so on average two of an episode's three rewards are to come.
    always_two, _ = trained_from(0, ppo)
    np.testing.assert_allclose(values(always_two), [[0, 2], [0, 2], [2, 2]], atol=0.3)
    names_the_cue, _ = trained_from(TURN, ppo)
    np.testing.assert_allclose(values(names_the_cue), [[2, 0], [2, 0], [2, 2]], atol=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.0, 1.0], ids=["the learner's states", "the teacher's states"])
def test_cloning_learns_from_a_teacher_that_has_a_memory(share):
    game, network = Cues(hidden=True), NetworkConfig(width=16, memory="gru")
    clone = Clone(Batch(game, 32), small_config().ppo, network, teacher=Teacher(Namer(), share=share))
    metrics = clone.train(KEY)[1]
    assert metrics["teacher_loss"][0] > 0.9 > 0.1 > metrics["teacher_loss"][-1]
    assert (metrics["episode_return"][0] == 1) == (share == 1)
    assert metrics["episode_return"][-1] > 0.9


@pytest.mark.slow
def test_a_bots_labels_are_legal_and_reach_the_second_seat_through_the_mirror():
    game = jaxenv.make("microrts", map="basesWorkers4x4", observation="compact")
    network = NetworkConfig(kind="grid", width=4, channels=2, max_units=2, mirror=True)
    clone = Clone(Batch(game, 2), network=network, teacher=Teacher(game.bot("worker_rush")))

    @jax.jit
    def first_step(params):
        actors = Actors(clone.agent.init(KEY), clone.teacher_weights)
        return clone.collector.step(actors, clone.collector.start(KEY, params), KEY, params).kept

    kept = first_step(clone.batch.params)
    (units,), (labels,) = kept.decisions.units, kept.labels
    of_seats = [
        dict(zip(units.cells[0, seat].tolist(), labels[0, seat, :, 0].tolist(), strict=True))
        for seat in (0, 1)
    ]
    assert of_seats[0] == of_seats[1]
    assert sorted(of_seats[0].values()) == [1, 4], "the worker walks to a pile, and the base makes another"
    spec = game.action_spec
    assert (
        MaskedCategorical(jnp.zeros(units.mask.shape), units.mask, spec.sizes, spec.reads)
        .allows(labels)
        .all()
    )


@pytest.mark.slow
def test_ppo_starts_from_a_clone_and_needs_it_no_longer(cloned, tmp_path):
    first = shutil.copytree(cloned, tmp_path / "first")
    tables = {
        "init": str(first),
        "teacher": {"policy": str(first), "weight": [[0, 1], [2 * STEPS_PER_UPDATE, 0]]},
    }
    small_run(tmp_path / "run", 2, **tables)
    shutil.rmtree(first)
    small_run(tmp_path / "run", 3, resume=True, **tables)
    rows = read_metrics(tmp_path / "run")
    assert rows[0]["episode_return"] > 2.9, "chance is 1"
    assert [row["teacher_weight"] for row in rows] == [1, 0.5, 0]
    assert rows[-1]["teacher_loss"] < 0.1, "the teacher's weights came from the checkpoint"
    assert_trees_equal(
        make_trainer(small_config(init=str(cloned))).first_weights, load_policy(cloned).weights
    )


@pytest.mark.slow
def test_a_teachers_pull_outweighs_the_reward_until_it_fades():
    @dataclasses.dataclass(frozen=True)
    class AlwaysZero(jaxenv.Policy):
        def act(self, params, memory, key, view):
            return jnp.int32(0), memory

    teacher = Teacher(AlwaysZero(), weight=turning(5.0, 0.0))
    ppo = PPO(Batch(Cues(), 32), small_config(200).ppo, NetworkConfig(width=16), teacher=teacher)
    (_, pulled), (_, free) = trained_from(0, ppo), trained_from(TURN, ppo)
    assert pulled["teacher_loss"] < 0.2 < 1 < free["teacher_loss"]
    assert pulled["episode_return"] < 1.3 < 2.8 < free["episode_return"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"network": {"width": 8}}, r"because network.width was 16 and is now 8\. In .* is float32\[16, 4\]"),
        ({"ppo": {"value_heads": [{}, {}]}}, "because the number of value heads was 1 and is now 2"),
        ({"wrappers": ["normalize_observation"]}, "because wrappers was"),
        ({"game": {"name": "fuses"}}, "belongs to another game"),
    ],
)
def test_an_init_that_does_not_fit_is_refused_with_its_cause(cloned, tables, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        small_run(tmp_path / "run", init=str(cloned), **tables)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_level_that_an_earlier_stage_trained_on_is_not_unseen(tmp_path):
    for folder, cues in {"early": ["0 1", "1 2"], "late": ["2 2", "0 0"], "new": ["2 1", "1 0"]}.items():
        (tmp_path / folder).mkdir()
        for index, text in enumerate(cues):
            (tmp_path / folder / f"{index}.txt").write_text(text)

    def on(folder):
        return {"name": "decks", "decks": str(tmp_path / folder)}

    small_run(tmp_path / "first", 1, game=on("early"))
    policy = small_run(tmp_path / "second", 1, game=on("late"), init=str(tmp_path / "first"))
    shutil.rmtree(tmp_path / "first")
    for folder, levels in {"early": "training", "late": "training", "new": "unseen"}.items():
        choice = choose_levels(tmp_path / "second", options={"decks": str(tmp_path / folder)})
        assert choice.levels == levels
    assert len(evaluate(choice.env, policy, games=2).length) == 2
