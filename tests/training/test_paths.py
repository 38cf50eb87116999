"""Paths and words in configs and on the command line."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest

from jaxenv import training, viewer
from jaxenv.cli.main import main
from jaxenv.cli.options import game_options, option_words
from jaxenv.core import registry
from jaxenv.games.microrts import BUILT_IN_MAPS
from jaxenv.kit import user_path
from jaxenv.training import load_config
from jaxenv.training.runs.config_file import typed_overrides
from tests.training.games import Cues

STORED_RUN = Path(__file__).parent / "runs" / "format_1"
NOT_NUMBERS = ["2024_01", "1e3", "007", "True", "None", "1,2", "[1]"]


@dataclass(frozen=True, kw_only=True)
class Own(Cues):
    layout: "str | os.PathLike[str] | Literal['maze']" = "plain"
    tables: tuple[Path, ...] = ()
    rules: Path | None = None
    label: str = ""
    mode: Literal["1", "a.b"] = "1"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder for configs. The working directory is another one."""
    for name in ("project", "work"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setitem(registry._games, "own", Own)
    return tmp_path / "project"


def config_in(project, game, settings, overrides=None):
    (project / "my.toml").write_text(f'[game]\nname = "{game}"\n{settings}')
    return load_config(os.path.relpath(project / "my.toml"), overrides)


@pytest.mark.parametrize("places", [["project"], ["work"], ["project", "work"]], ids=" and ".join)
@pytest.mark.parametrize("name", ["maps", "2024_01", "data/my.xml"])
def test_a_path_is_relative_to_its_config_and_an_override_to_the_working_directory(project, places, name):
    for place in places:
        (project.parent / place / name).mkdir(parents=True)
    for game, option in [("nmmo", "map"), ("microrts", "map"), ("drive", "scenes"), ("own", "layout")]:
        assert config_in(project, game, f'{option} = "{name}"').game.options == {option: str(project / name)}
        assert config_in(project, game, f'{option} = ["{name}"]').game.options[option] == [
            str(project / name)
        ]
        if "work" in places:
            overridden = config_in(project, game, f'{option} = "other"', {f"game.{option}": name})
            assert overridden.game.options == {option: str(Path.cwd() / name)}
    league = f'[league]\nopponents = ["{name}"]'
    assert config_in(project, "cues", league).league.opponents == (str(project / name),)
    overridden = config_in(project, "cues", league, {"league.opponents": [Path(name), "random"]})
    assert overridden.league.opponents == (str(Path.cwd() / name), "random")


def test_a_game_of_ones_own_has_its_paths_found_by_their_types(project):
    (project / "notes.txt").touch()
    options = config_in(project, "own", 'tables = ["a"]\nrules = "b"\nlabel = "notes.txt"').game.options
    assert options == {"tables": [f"{project}/a"], "rules": f"{project}/b", "label": f"{project}/notes.txt"}


@pytest.mark.parametrize(
    ("game", "option", "words"),
    [
        ("drive", "scenes", ["generated", "Generated:4", "generated:3-5"]),
        ("nmmo", "map", ["generated", "generated:4"]),
        ("microrts", "map", [*BUILT_IN_MAPS, "random8x8", "empty4x4"]),
        ("sc2", "map", ["MoveToBeacon"]),
        ("nmmo", "reward", ["survival"]),
        ("own", "layout", ["plain", "maze"]),
        ("own", "label", ["data", "."]),
        ("own", "mode", ["a.b"]),
    ],
)
def test_a_folder_does_not_capture_a_keyword_or_other_text(project, game, option, words):
    for word in words:
        for folder in (project, Path.cwd()):
            (folder / word).mkdir(exist_ok=True)
        assert config_in(project, game, f'{option} = "{word}"').game.options == {option: word}


def test_a_run_does_not_capture_the_name_of_a_bot(project):
    (project / "worker_rush" / "checkpoints").mkdir(parents=True)
    config = config_in(project, "microrts", '[league]\nopponents = ["worker_rush", "./worker_rush"]')
    assert config.league.opponents == ("worker_rush", str(project / "worker_rush"))


@pytest.mark.parametrize("word", NOT_NUMBERS)
def test_a_word_for_text_or_a_path_stays_text(project, word):
    for game, option in [("drive", "scenes"), ("nmmo", "map"), (str(STORED_RUN), "map"), ("own", "label")]:
        assert game_options([f"--{option}", word], game) == {option: word}
        assert game_options([f"--{option}={word}", word], game) == {option: [word, word]}
    words = option_words(["--game.name", "drive", "--game.scenes", word, "--league.opponents", word])
    overrides = typed_overrides("quick_start", words)
    assert overrides == {"game.name": "drive", "game.scenes": word, "league.opponents": word}


def test_other_words_are_read_as_their_options_ask(project):
    words = ["--max-steps", "1_000", "--hidden", "true", "--rules", "None", "--tables", "[]", "--mode", "1"]
    expected = {"max_steps": 1000, "hidden": True, "rules": None, "tables": [], "mode": "1"}
    assert game_options(words, "own") == expected
    assert game_options(["--functions", "no_op", "7"], "sc2") == {"functions": ["no_op", 7]}
    assert typed_overrides("quick_start", {"ppo.total_steps": ["1e3"]}) == {"ppo.total_steps": 1000}


@pytest.mark.parametrize("command", ["spec", "run", "bench", "check", "watch", "tournament --players a b"])
def test_every_command_passes_a_name_like_a_number_on_as_text(project, command, capsys):
    name, *more = command.split()
    assert main([name, "drive", "--scenes", "2024_01", *more]) == 2
    assert "2024_01: there is no such file" in capsys.readouterr().err


@pytest.mark.parametrize(
    "command",
    [
        "train quick_start --out URL",
        "train URL --out run",
        "train quick_start --out run --game.map URL",
        "train quick_start --out run --league.opponents URL",
        "eval URL",
        "watch URL",
        "bench URL",
        "bench --all --out URL",
        "run drive --scenes URL",
        "run nmmo --map URL",
        "tournament cues --players random URL",
        "convert . URL",
        "convert URL out",
    ],
)
def test_a_command_refuses_a_url(project, command, capsys):
    assert main(command.replace("URL", "gs://bucket/name").split()) == 2
    assert "bucket/name is a URL" in capsys.readouterr().err
    assert not any(Path().iterdir())


def test_an_output_file_may_not_be_a_url(project, capsys):
    with pytest.raises(SystemExit):
        main(["run", "cues", "--gif", "s3://bucket/game.gif"])
    assert "is a URL" in capsys.readouterr().err


@pytest.mark.parametrize(
    "url", ["s3://bucket/run", Path("gs://bucket/run"), "HDFS://node/run", "gs:\\bucket"]
)
def test_a_function_refuses_a_url(project, url):
    for call in (lambda out: training.train("quick_start", out), training.read_metrics, viewer.load_replay):
        with pytest.raises(ValueError, match="is a URL"):
            call(url)
    assert not any(Path().iterdir())


@pytest.mark.parametrize("path", ["C:/runs", "c:\\runs", "generated:4", "runs/12:30/first", "/data/gs:/x"])
def test_other_paths_with_colons_are_local(path):
    assert user_path(path) == Path(path)
