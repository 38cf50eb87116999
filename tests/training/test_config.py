import re

import jax
import pytest

from jaxenv.cli.main import main
from jaxenv.training import built_in_configs, load_config, make_trainer
from jaxenv.training.runs.config_file import MAX_BYTES, as_toml

CLEAN = '[game]\nname = "microrts"\n[network]\nkind = "grid"\n[ppo]\nlearning_rate = 0.5\n'


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "mine.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("name", built_in_configs())
def test_a_built_in_config_builds_and_survives_being_written_out(name, saved, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    config = load_config(name)
    assert config == load_config(f"configs/{name}.toml") == load_config(saved(as_toml(config)))
    if name in ("drive", "drive_lstm"):  # generating their 2,000 scenes would take most of the test's time
        config = load_config(name, {"game.scenes": "generated:2"})
    assert jax.tree.leaves(jax.eval_shape(make_trainer(config).agent.init, jax.random.key(0)))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\t").rstrip(),
        CLEAN.replace("[ppo]", "[ PPO ]").replace("learning_rate", "Learning-Rate"),
        CLEAN.replace("grid", "Grid ").replace("microrts", " microRTS"),
    ],
    ids=["mark", "crlf", "cr", "spaces", "keys", "values"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(saved, text):
    assert load_config(saved(text)) == load_config(saved(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "epocs = 3", "Unknown key 'ppo.epocs'. Did you mean 'ppo.epochs'?"),
        (CLEAN + "width = 3", "Unknown key 'ppo.width'. Did you mean 'network.width'?"),
        (CLEAN + "seed = 3", "Unknown key 'ppo.seed'. Did you mean 'seed'"),
        (CLEAN.replace("[game]", "[gmae]"), "Unknown key 'gmae'. Did you mean 'game'?"),
        (CLEAN + 'epochs = "3"', "ppo.epochs should be a valid integer, not '3'"),
        (CLEAN + "epochs = 2.5", "ppo.epochs should be a valid integer, not 2.5"),
        (CLEAN + "epochs = true", "ppo.epochs should be a valid integer, not True"),
        (CLEAN + "discount = 1.5", "ppo.discount should be less than or equal to 1"),
        (CLEAN + "clip = nan", "ppo.clip should be a finite number"),
        (CLEAN.replace("grid", "gird"), "Unknown network.kind 'gird'. Did you mean 'grid'?"),
        (CLEAN + "Learning_Rate = 1", "learning_rate is given twice"),
        ("ppo = 3\n[game]\nname = 'microrts'", "ppo must be a table"),
        (CLEAN + "[league]\nweights = [1]", "In [league], weights needs one entry"),
        (CLEAN + "[league]\nopponents = ['worker_rsh']", "Did you mean 'worker_rush'?"),
        (CLEAN.replace("[net", "mpa = 1\n[net"), "Did you mean 'map'?"),
        (CLEAN + "epochs 3", "mine.toml: not valid TOML"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("", "The config needs game"),
        ("#" * (MAX_BYTES + 1), "too large"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_named_before_anything_is_compiled_or_written(saved, content, message, capsys, tmp_path):
    assert main(["train", str(saved(content)), "--out", str(tmp_path / "run")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_overrides_reach_every_table(saved):
    overrides = {"seed": 4, "ppo.total-steps": 1e5, "game.fog": "sound", "league.opponents": "passive"}
    config = load_config(saved(CLEAN), overrides)
    assert (config.seed, config.ppo.total_steps, config.ppo.learning_rate) == (4, 100_000, 0.5)
    assert (config.game.options, config.league.opponents) == ({"fog": "sound"}, ("passive",))
    with pytest.raises(ValueError, match=re.escape("Did you mean 'ppo.epochs'")):
        load_config(saved(CLEAN), {"epochs": 3})


def test_a_games_keyword_may_be_in_any_letter_case():
    config = load_config("quick_start", {"game.observation": " Compact", "game.fog": "SOUND"})
    game = make_trainer(config).batch.env.unwrapped
    assert (game.observation, game.fog) == ("compact", "sound")


def test_an_unknown_config_suggests_a_built_in_one():
    with pytest.raises(ValueError, match="Did you mean 'quick_start'"):
        load_config("quickstart")


def test_another_number_of_opponents_drops_the_files_weights():
    assert load_config("microrts_8x8").league.weights
    assert load_config("microrts_8x8", {"league.opponents": "worker_rush"}).league.weights == ()
