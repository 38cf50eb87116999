"""Writing tasks, in Python and in files. Nothing is played here."""

import numpy as np
import pytest

import jaxenv
from jaxenv.games.nmmo import Item, TaskSpec, load_curriculum
from jaxenv.games.nmmo.config.goal_text import parse_goal
from jaxenv.games.nmmo.config.predicates import PREDICATES, CountEvent, OwnItem, TickGE
from jaxenv.training import load_config
from tests.nmmo.every_task import EVERY_TASK

FILE = """# Two entries, and five tasks.
[[task]]
goal = "CountEvent(eat_food, N=10) & TickGE(100)"
name = "café"
reward_to = "team"

[[task]]
goal = "OwnItem({item}, level={level}, quantity=1)"
vary.item = ["hat", "spear"]
vary.level = [1, 2]
sampling_weight = 0.5
"""


def saved(folder, text, encoding="utf-8"):
    (folder / "mine.toml").write_bytes(text.encode(encoding))
    return folder / "mine.toml"


def test_a_file_gives_the_tasks_that_python_does(tmp_path):
    owning = [OwnItem(item, level, 1) for item in (Item.HAT, Item.SPEAR) for level in (1, 2)]
    assert list(load_curriculum(saved(tmp_path, FILE))) == [
        TaskSpec(CountEvent("eat_food", 10) & TickGE(100), name="café", reward_to="team"),
        *(TaskSpec(goal, sampling_weight=0.5) for goal in owning),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + FILE,
        FILE.replace("\n", "\r\n"),
        FILE.rstrip(),
        FILE.upper().replace("CAFÉ", "café"),
        FILE.replace('"team"', '" Team "').replace("(", " ( ").replace('"hat"', '" hat "'),
        FILE.replace('"CountEvent(eat_food, N=10) &', '"""countevent("EAT_FOOD", n=10)\n&').replace(
            '0)"', '0)"""'
        ),
    ],
    ids=["byte-order mark", "line ends", "no last line end", "capitals", "spaces", "two lines"],
)
def test_a_file_as_people_save_it_gives_the_same_tasks(tmp_path, text):
    assert load_curriculum(saved(tmp_path, text)) == load_curriculum(saved(tmp_path, FILE))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ('goal = "TickG(5)"', "Unknown predicate 'TickG'. Did you mean 'TickGE'"),
        ('goal = "TickGE(ticks=5)"', "Unknown argument of TickGE 'ticks'"),
        ('goal = "TickGE(0)"', "TickGE: num_tick must be an integer from 1 to 32767"),
        ('goal = "OwnItem(hatt, 1, 1)"', "OwnItem: Unknown item 'hatt'. Did you mean 'hat'"),
        ('goal = "OwnItem(hat)"', "OwnItem: missing a required argument: 'level'"),
        ('goal = "TickGE(5) and Success()"', "a goal joins predicates"),
        ("goal = \"__import__('os').getcwd()\"", "a goal joins predicates"),
        ('goal = "TickGE(5"', "cannot read the goal"),
        ('goal = "0.5"', "has no predicate"),
        ('goal = "Success() & Success() & Success() & Success()"', "needs task_terms=4, and the game has 3"),
        ('goal = "OccupyTile(3, 20)"', "lies off the map, whose rows and columns run from 16 to 48"),
        ('goal = "AllDead(target=[64, 65])"', "there is no player 65"),
        ('goal = "AllDead(target=[1, 3])"', "must be consecutive ids"),
        ('goal = "HoardGold(5)"', "needs the exchange system, which is disabled"),
        ('goal = "SeizeCenter(5)"', "to be among the game's seize_targets"),
        ('goal = "Success()"\nweight = 2', "Unknown key 'weight'"),
        ('goal = "Success()"\nsampling_weight = nan', "sampling_weight must be a finite number"),
        ('goal = "Success()"\nongoing = true\nhold_ticks = 3', "cannot both"),
        (
            'goal = "Success()"\nembedding = [1, 2]',
            "its embedding has 2 numbers, and that of the first task 0",
        ),
        ('goal = "Success()"\nembedding = [1e9]', "numbers that fit float16"),
        ('goal = "TickGE(5)"\nvary.ticks = [1]', "the goal has no {ticks}"),
        ('name = "x"', "it has no goal"),
        (f'goal = "OccupyTile({{a}}, {{b}})"\nvary.a = {[20] * 300}\nvary.b = {[20] * 300}', "65,536 tasks"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_task_names_the_file_the_entry_and_the_cause(tmp_path, entry, cause):
    path = saved(tmp_path, f"{FILE}\n[[task]]\n{entry}")
    with pytest.raises(ValueError, match=r"mine\.toml, task 3: ") as error:
        jaxenv.make("nmmo", preset="small", disabled="exchange", tasks=path)
    assert cause in str(error.value)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        (FILE, "utf-16", "not UTF-8"),
        (FILE, "cp1252", "not UTF-8"),
        ("", "utf-8", r"needs a \[\[task\]\] table"),
        (FILE.replace("[[task]]", "[[tasks]]"), "utf-8", "Did you mean 'task'"),
        (FILE[:60], "utf-8", "Unterminated string"),
    ],
    ids=["utf-16", "cp1252", "empty", "wrong table", "cut short"],
)
def test_a_bad_file_is_named(tmp_path, text, encoding, cause):
    with pytest.raises(ValueError, match=rf"mine\.toml: .*{cause}"):
        load_curriculum(saved(tmp_path, text, encoding))


def test_every_goal_reads_back_from_its_text_and_every_predicate_is_compared_with_the_original():
    curriculum = load_curriculum(EVERY_TASK)
    assert all(parse_goal(str(task.goal)) == task.goal for task in curriculum)
    assert load_curriculum([task.as_entry() for task in curriculum]) == curriculum
    text = " ".join(str(task.goal) for task in curriculum)
    assert [each.__name__ for each in PREDICATES if f"{each.__name__}(" not in text] == []


def test_pythons_own_and_is_refused():
    with pytest.raises(TypeError, match="in place of and, or and not"):
        TickGE(5) and TickGE(6)


def test_different_tasks_have_different_codes():
    env = jaxenv.make("nmmo", tasks="builtin:full", team_size=8, map="generated:1")
    assert len({task.description for task in env.tasks}) == len(env.tasks) > 1000
    assert len(np.unique(env.params.tasks.codes, axis=0)) == len(env.tasks)


def test_tasks_and_a_reward_exclude_each_other():
    with pytest.raises(ValueError, match="either tasks or a reward"):
        jaxenv.make("nmmo", tasks=[TickGE()], reward="explore")


@pytest.mark.parametrize(
    "tasks",
    [
        'tasks = "mine.toml"',
        'tasks = "builtin:starter"',
        '[[game.tasks]]\ngoal = "0.5 * TickGE(10)"\nname = "a/b"',
    ],
)
def test_a_config_takes_a_file_beside_it_a_built_in_curriculum_or_tables(tmp_path, tasks):
    saved(tmp_path, FILE)
    (tmp_path / "run.toml").write_text(f'[game]\nname = "nmmo"\n{tasks}')
    assert load_config(tmp_path / "run.toml").game.options["tasks"] in (
        str(tmp_path / "mine.toml"),
        "builtin:starter",
        [{"goal": "0.5 * TickGE(10)", "name": "a/b"}],
    )
