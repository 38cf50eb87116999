"""How a user's games and bots reach the library and the command: `register_bot`, `--import` and plugins."""

import pickle
import shlex
import sys
from argparse import Namespace
from dataclasses import dataclass

import jax.numpy as jnp
import pytest

import jaxenv
from jaxenv import wrappers
from jaxenv.cli.main import main
from jaxenv.cli.train import _command_to_go_on
from jaxenv.core import bots, plugins, registry
from jaxenv.training import load_config
from jaxenv.training.runs.loading import find_player
from tests.helpers import KEY
from tests.test_package import run_python
from tests.toys import Blanks, Dot, Fuses

OWN_CODE = """
from dataclasses import dataclass
import jaxenv
from tests.toys import Fuses

print("running")

@dataclass(frozen=True, kw_only=True)
class Own(Fuses):
    label: str = ""

jaxenv.register("own", Own)
jaxenv.register_bot("own", "mine", jaxenv.RandomPolicy)
"""


@dataclass(frozen=True)
class Counts(jaxenv.Policy):
    """Plays the step that the bare game's observation shows."""

    env: Fuses

    def act(self, params, memory, key, view):
        return view.obs["step"] % 4, memory


@pytest.fixture(autouse=True)
def own_registries(monkeypatch, tmp_path):
    monkeypatch.setattr(registry, "_games", {**registry._games, "fuses": Fuses})
    monkeypatch.setattr(bots, "_bots", {})
    monkeypatch.setattr(plugins, "_broken", [])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    before = set(sys.modules)
    yield
    for name in sys.modules.keys() - before:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]
    plugins._waiting.cache_clear()


def test_a_registered_bot_belongs_to_its_game_and_subclasses(capsys):
    jaxenv.register_bot("fuses", "counts", Counts)
    assert jaxenv.FrameSkip(Blanks()).bot("counts").policy == Counts(Blanks())
    with pytest.raises(ValueError, match=r"Unknown bot 'counts'.*--import"):
        Dot().bot("counts")
    assert main(["spec", "fuses"]) == 0
    assert "random, counts" in capsys.readouterr().out


def test_a_registered_bot_is_not_mistaken_for_a_folder_of_its_name(tmp_path):
    jaxenv.register_bot("fuses", "counts", Counts)
    (tmp_path / "counts").mkdir()
    (tmp_path / "run.toml").write_text("[game]\nname = 'fuses'\n[league]\nopponents = ['counts']")
    assert load_config("run.toml").league.opponents == ("counts",)
    assert find_player(Fuses(), "counts") == Fuses().bot("counts")


def test_a_registered_bot_plays_the_bare_game_on_every_tick():
    jaxenv.register_bot("fuses", "counts", Counts)
    wrapped = wrappers.Flatten(jaxenv.FrameSkip(Fuses(levels=((5, 5),)), max_ticks=3))
    env = jaxenv.Opponents(wrapped, "counts")
    state, _ = env.step(KEY, env.reset(KEY)[0], jnp.ones(2, jnp.int32))
    assert env.unwrap(state).total.tolist() == [1 + 1 + 1, 0 + 1 + 2]


@pytest.mark.parametrize(
    ("game", "name", "message"),
    [
        ("microrts", "worker_rush", "has its own bot 'worker_rush'"),
        ("fuses", "counts", "is taken"),
        ("fuses", "runs/first", "only letters"),
        ("fuzes", "other", "Did you mean 'fuses'"),
    ],
)
def test_a_bot_that_cannot_be_registered(game, name, message):
    jaxenv.register_bot("fuses", "counts", Counts)
    jaxenv.register_bot("fuses", "counts", Counts)
    with pytest.raises(ValueError, match=message):
        jaxenv.register_bot(game, name, jaxenv.RandomPolicy)


def test_a_game_that_needs_options_refuses_its_own_bots_name_at_the_lookup():
    @dataclass(frozen=True, kw_only=True)
    class Needy(Fuses):
        needed: int

    jaxenv.register("needy", Needy)
    jaxenv.register_bot("needy", "random", Counts)
    with pytest.raises(ValueError, match="has its own bot 'random'"):
        Needy(needed=1).bot("random")


def test_a_factory_must_return_a_policy():
    jaxenv.register_bot("fuses", "nothing", lambda env: None)
    with pytest.raises(TypeError, match=r"'nothing' must return a jaxenv\.Policy"):
        Fuses().bot("nothing")


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("mine.py", "--import mine.py spec own --label 007"),
        ("mine.py", "spec --import=mine own --label 007 --import ./mine.py"),
        ("code/mine.py", "spec own --import code/mine.py --label 007 --import code/../code/mine.py"),
        ("my_package/mine.py", "spec own --label 007 --import my_package/mine.py --import my_package.mine"),
        ("json.py", "spec own --label 007 --import json.py --import json.py"),
        ("my-game.v2.py", "spec own --label 007 --import my-game.v2.py"),
    ],
)
def test_imported_code_runs_once_and_first_and_can_be_pickled(file, line, tmp_path, capsys):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(OWN_CODE)
    assert main(line.split()) == 0
    out = capsys.readouterr().out
    assert out.count("running") == 1
    assert "'007'" in out  # the option's type was known when its word was read
    assert "random, mine" in out
    env = jaxenv.Opponents(jaxenv.make("own"), "mine")
    assert pickle.loads(pickle.dumps(env)) == env
    assert hasattr(sys.modules["json"], "loads")


@pytest.mark.parametrize(
    ("target", "code", "cause"),
    [
        ("absent.py", "", "there is no such .py file"),
        ("absent.module", "", "ModuleNotFoundError: No module named 'absent'"),
        ("bad.py", "\nraise KeyError('key')", "line 2: KeyError: 'key'"),
        ("bad.py", "raise RuntimeError('two\\nlines')", "line 1: RuntimeError: two lines"),
        ("bad.py", "import sys; sys.exit(0)", "line 1: SystemExit: 0"),
        ("bad.py", "def", "SyntaxError: invalid syntax (bad.py, line 1)"),
    ],
)
def test_code_that_cannot_be_imported_gives_one_line(target, code, cause, tmp_path, capsys):
    (tmp_path / "bad.py").write_text(code)
    assert main(["list", "--import", target]) == 2
    assert capsys.readouterr().err == f"jaxenv: --import {target}: {cause}\n"


def test_debug_shows_the_traceback(tmp_path, capsys):
    (tmp_path / "bad.py").write_text("def fail():\n    1 / 0\nfail()")
    assert main(["list", "--debug", "--import", "bad.py"]) == 2
    assert 'bad.py", line 2, in fail' in capsys.readouterr().err


@pytest.mark.parametrize(
    "config", ["[game]\nname = 'mine:Own'", "[game]\nname = 'fuses'\n[league]\nopponents = ['mine']"]
)
def test_a_config_imports_nothing_and_says_how_to(config, tmp_path, capsys):
    (tmp_path / "mine.py").write_text(OWN_CODE)
    sys.path.append(str(tmp_path))
    (tmp_path / "run.toml").write_text(config)
    assert main(["train", "run.toml", "--out", "run"]) == 2
    assert "pass --import" in capsys.readouterr().err
    assert "mine" not in sys.modules


def test_the_command_to_go_on_keeps_its_imports():
    hosts = {"distributed": False, "coordinator": None, "num_processes": None, "process_id": None}
    args = Namespace(
        seeds=None,
        init=None,
        config="c.toml",
        out="run",
        imports=["my game.py", "bots"],
        option_words=[],
        **hosts,
    )
    assert shlex.split(_command_to_go_on(args, 2))[6:10] == ["--import", "my game.py", "--import", "bots"]


def install(folder, **entry_points):
    """What pip leaves behind for a package with these plugins."""
    (metadata := folder / "extras-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: extras\nVersion: 1.0\n")
    lines = [f"{name} = {value}" for name, value in entry_points.items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[jaxenv.plugins]", *lines]))
    sys.path.append(str(folder))
    plugins._waiting.cache_clear()


def test_plugins_may_need_each_other_and_a_broken_one_is_named(tmp_path):
    (tmp_path / "mine.py").write_text(OWN_CODE)
    (tmp_path / "more.py").write_text(
        "import jaxenv\ndef add():\n    jaxenv.register_bot('own', 'more', jaxenv.RandomPolicy)"
    )
    install(tmp_path, a_bot="more:add", broken="absent", the_game="mine")
    with pytest.warns(RuntimeWarning, match="plugin 'broken'.*No module named 'absent'") as caught:
        assert bots.bot_names(jaxenv.make("own")) == ["random", "mine", "more"]
    assert len(caught) == 1
    with pytest.raises(ValueError, match="The plugin 'broken' failed to load"):
        jaxenv.make("its_game")


def test_a_plugin_is_loaded_by_the_first_lookup_and_touches_no_device(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import jaxenv\nfor each in jaxenv.registered():\n    "
        "jaxenv.register_bot(each, 'mine', jaxenv.RandomPolicy)"
    )
    install(tmp_path, mine="mine")
    run_python("""
import sys, jaxenv
from jax._src import xla_bridge
from jaxenv.games.pistonball import Pistonball
assert "mine" not in sys.modules
Pistonball().bot("mine")
assert not xla_bridge.backends_are_initialized()
""")
