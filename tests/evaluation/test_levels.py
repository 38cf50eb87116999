"""Which levels an evaluation plays, and what it calls them. In the toy game, a return is the level itself."""

from collections import Counter

import jax
import numpy as np
import pytest

from jaxenv.cli.main import main
from jaxenv.core.levels import ENDLESS
from jaxenv.training import (
    Config,
    choose_levels,
    evaluate,
    evaluate_run,
    load_config,
    make_trainer,
    play_matches,
    train,
)
from jaxenv.training.runs.checkpoints import Checkpoint
from jaxenv.training.runs.hold_out import held_out_levels
from tests.evaluation.games import Prizes
from tests.helpers import KEY
from tests.toys import Fuses

TEN = list(range(100, 110))


def prizes_of(env):
    if env.level_store:
        return [int(env.level_store.load(index)) for index in range(env.level_store.count)]
    return jax.vmap(env.params.levels.get)(np.arange(env.params.levels.count)).tolist()


@pytest.mark.parametrize("streaming", [{}, {"pool_size": 2}], ids=["pool", "store"])
def test_a_held_out_share_is_what_eval_plays_and_what_training_does_not(streaming, stored_run, report):
    run = stored_run(prizes=TEN, held_out=0.3, **streaming)
    config = Checkpoint.open(run).config
    trained_on = prizes_of(make_trainer(config).batch.env)
    games = report("eval", run, "--games", 6, "--per-game")
    assert sorted(trained_on * 2 + [game["episode_return"] for game in games]) == sorted(TEN * 2)
    assert all(TEN[game["level"]] == game["episode_return"] and game["levels"] == "unseen" for game in games)
    assert prizes_of(choose_levels(run, "training").env) == trained_on
    assert choose_levels(run, options={"max_steps": 9}).ids.tolist() == [game["level"] for game in games[:3]]


def test_the_split_depends_on_contents_alone_and_leaves_no_side_empty():
    def held_out(prizes, share):
        return set(
            np.array(prizes)[held_out_levels(Prizes(prizes=tuple(prizes), pool_size=1), share)].tolist()
        )

    # Stored runs depend on this very split.
    assert held_out(TEN, 0.3) == held_out(TEN[::-1] + TEN[:4], 0.3) == {101, 102, 106}
    assert [len(held_out(TEN, share)) for share in (0.01, 0.99)] == [1, 9]
    with pytest.raises(ValueError, match="two or more different levels"):
        held_out([7, 7], 0.5)
    for game in (Prizes(), Prizes(generated=9)):
        with pytest.raises(ValueError, match="needs a data set"):
            held_out_levels(game, 0.5)
    with pytest.raises(ValueError, match=r"levels\.held_out should be less than 1"):
        load_config("drive", {"levels.held_out": 1})


@pytest.mark.slow
def test_a_generator_gives_new_levels_and_leaves_out_those_that_it_also_gave_to_training(stored_run):
    game = Prizes(generated=20, highest=40)
    result = evaluate_run(stored_run(generated=20, highest=40), games=50)
    assert (result.levels, result.level_count) == ("unseen", 50)
    assert not set(result.episode_return.tolist()) & set(prizes_of(game))
    assert jax.vmap(game.params.levels.get)(result.level).tolist() == result.episode_return.tolist()
    assert choose_levels(Prizes(generated=20, highest=2)).levels == "training"


def test_an_endless_generator_is_judged_on_seeds_that_training_cannot_draw():
    first, second = (choose_levels(Prizes(generated=ENDLESS), count=5, seed=seed) for seed in (0, 1))
    assert (first.levels, first.ids.min()) == ("unseen", ENDLESS)
    assert len({*prizes_of(first.env), *prizes_of(second.env)}) == 10


@pytest.mark.long
def test_an_endless_generator_that_repeats_itself_gives_all_but_the_levels_that_the_run_played(tmp_path):
    sizes = {"num_envs": 4, "rollout_steps": 2, "total_steps": 40, "minibatches": 1, "epochs": 1}
    game = {"name": "prizes", "generated": ENDLESS, "highest": 30}
    config = Config.model_validate(
        {"game": game, "ppo": sizes, "network": {"width": 2}, "run": {"gif": False}}
    )
    train(config, tmp_path, progress=False)

    # A batch's levels do not depend on the actions.
    ppo = make_trainer(config)
    state = ppo.init(jax.random.key(config.seed)).position.batch
    played = set(state.game.prize.tolist())
    for _ in range(10):
        state, _ = ppo.batch.step(state, np.zeros((2, 4), np.int32))
        played.update(state.game.prize.tolist())
    assert set(prizes_of(choose_levels(tmp_path).env)) == set(range(30)) - played


def test_a_game_without_levels_is_unseen_if_its_starts_are_random():
    assert choose_levels(Prizes()).levels == "unseen"
    assert choose_levels(Prizes(highest=1)).levels == "training"


def test_levels_that_are_named_are_played_as_given_and_any_overlap_is_not_unseen(stored_run):
    run = stored_run(prizes=TEN, held_out=0.3)
    held_out = prizes_of(choose_levels(run).env)
    for prizes, levels in ([1, 2], "unseen"), ([1, *held_out], "unseen"), ([1, *TEN[:4]], "training"):
        choice = choose_levels(run, options={"prizes": prizes})
        assert (prizes_of(choice.env), choice.levels) == (prizes, levels)


def test_a_run_without_unseen_levels_says_so_and_cannot_be_made_to_say_otherwise(stored_run, capsys):
    run = str(stored_run(prizes=TEN))
    assert main(["eval", run, "--games", "4"]) == 0
    assert "levels    training, 4 of 10 played" in capsys.readouterr().out
    assert main(["eval", run, "--levels", "unseen"]) == 2
    assert "Train with levels.held_out" in capsys.readouterr().err


@pytest.mark.slow
def test_a_tournament_avoids_what_any_of_its_runs_trained_on(stored_run, report):
    runs = [stored_run(prizes=TEN, held_out=share) for share in (0.5, 0.2)]
    result = report("tournament", "prizes", "--players", *runs, "--games", 3, "--prizes", *TEN)
    assert (result["levels"], result["levels_played"], result["level_count"]) == ("unseen", 2, 2)
    command = [
        "tournament",
        "prizes",
        "--players",
        stored_run(generated=5),
        "low",
        "--generated",
        5,
        "--games",
        6,
    ]
    assert [report(*command, *more)["levels"] for more in ([], ["--levels", "training"])] == [
        "unseen",
        "training",
    ]


@pytest.mark.slow
def test_a_streamed_data_set_is_played_whole_and_exactly_as_if_it_were_one_pool():
    prizes = tuple(range(103))
    whole, streamed = (
        evaluate(Prizes(prizes=prizes, pool_size=size), "random", "random") for size in (None, 10)
    )
    assert streamed.level.tolist() == streamed.episode_return.tolist() == np.repeat(prizes, 2).tolist()
    assert streamed.team.tolist() == [0, 1] * 103
    assert streamed.rows() == whole.rows()
    matches = play_matches(Prizes(prizes=prizes, pool_size=10), ["low", "high"], [(0, 1)], 100, KEY)
    assert matches.distinct_games.tolist() == [100]


def test_many_teams_do_not_use_up_the_games_on_a_few_levels():
    result = evaluate(
        Fuses(levels=tuple((length, 1, 1, 1) for length in range(1, 7))), "random", "random", 24
    )
    assert len(set(result.level[:6].tolist())) == 6
    assert set(Counter(zip(result.level.tolist(), result.team.tolist(), strict=True)).values()) == {1}
