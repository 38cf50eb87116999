import numpy as np
import pytest

from jaxenv.compat.nmmo import CompetitionConfig, RollOut, Team, TeamBasedEnv, action, scripted
from jaxenv.compat.nmmo.scripted import baselines
from tests.helpers import assert_trees_equal

pytestmark = pytest.mark.slow

PROFESSIONS = ["Fisher", "Herbalist", "Prospector", "Carver", "Alchemist", "Melee", "Range", "Mage"]
ID, ATTACKER, POPULATION, ROW, COL, TIME_ALIVE = 1, 2, 6, 7, 8, 10


class Config(CompetitionConfig):
    MAP_N = 2  # each takes a moment to generate
    RENDER = False


class UsersTeam(Team):
    """It returns its players' actions as they are, which the kit answers with a TypeError."""

    def reset(self):
        self.players = [
            getattr(baselines, name)(config=self.env_config, idx=i) for i, name in enumerate(PROFESSIONS)
        ]

    def act(self, observations):
        observations.pop("stat")
        return {i: self.players[i](obs) for i, obs in observations.items()}


class Broken(Team):
    def act(self, observations):
        raise ZeroDivisionError


def lineup(conf, last):
    teams = [scripted.CombatTeam(f"Combat-{i}", conf) for i in range(5)]
    return [*teams, *(scripted.MixtureTeam(f"Mixture-{i}", conf) for i in range(10)), last("mine", conf)]


@pytest.mark.long
@pytest.mark.usefixtures("optimised")
def test_a_users_team_of_scripted_players_plays_a_whole_episode():
    conf = Config()
    env, teams = TeamBasedEnv(conf), lineup(conf, UsersTeam)
    teams[15].reset()
    obs, endings, hits, steps = env.reset(seed=0), [], 0, 0
    while not env.done:
        actions = {team: teams[team].act(own) for team, own in obs.items()}
        aimed = {}
        for member, chosen in actions.get(15, {}).items():
            if action.Attack in chosen:
                me, target = obs[15][member]["Entity"]["Continuous"][
                    [0, chosen[action.Attack][action.Target]]
                ]
                assert target[POPULATION] != 15
                aimed[me[ID]] = target[ID]
        obs, rewards, dones, infos = env.step(actions)
        steps += 1
        endings += [(team, member) for team, own in dones.items() for member, done in own.items() if done]
        for member, own in obs.get(15, {}).items():
            for seen in own["Entity"]["Continuous"] if member != "stat" else ():
                if (
                    seen[9] and seen[ATTACKER] == own["Entity"]["Continuous"][0, ID]
                ):  # hurt by it in this step
                    assert aimed[seen[ATTACKER]] == seen[ID]
                    hits += 1
    assert hits > 20
    assert obs == {}
    assert sorted(endings) == [(team, member) for team in range(16) for member in range(8)]
    for team, own in infos.items():
        for member, info in own.items():
            assert rewards[team][member] == (0 if info.get("truncated") else -1)
            assert info.get("truncated", False) <= (steps == 1024)
    metrics = env.metrices_by_team()
    assert len(metrics[0][0]) == 31
    assert max(each["max"]["TimeAlive"] for each in env.stat_by_team().values()) == steps
    for name in ("Equipment", "Sells", "Buys", "PoulticeLevelConsumed", "PlayerDefeats", "MeleeDefense"):
        assert any(each["sum"][name] for each in env.stat_by_team().values()), name
    with pytest.raises(RuntimeError, match="episode is over"):
        env.step({})


def test_observations_have_the_kits_tables():
    obs = TeamBasedEnv(Config()).reset(seed=0)
    own = obs[3][2]
    assert {name: (table["Continuous"].shape, table["Discrete"].shape) for name, table in own.items()} == {
        "Entity": ((100, 24), (100, 5)),
        "Tile": ((225, 4), (225, 3)),
        "Item": ((170, 16), (170, 3)),
        "Market": ((170, 16), (170, 3)),
    }
    assert own["Entity"]["Continuous"][0, [0, ID, POPULATION, ROW, COL, TIME_ALIVE]].tolist() == [
        1,
        27,
        3,
        16,
        124,
        0,
    ]
    assert own["Entity"]["Discrete"][0].tolist() == [1, 2, 173 + 6, 192 + 16, 352 + 124]
    assert own["Tile"]["Continuous"][112].tolist() == [1, 2, 16, 124]
    assert own["Tile"]["Continuous"][:, 0].sum() == own["Entity"]["N"][0]
    assert obs[0]["stat"][15] == {"AlivePlayers": 8, "PlayerDefeats": 0, "Profession": 1}


def test_a_malformed_action_is_named_and_changes_nothing():
    env, untouched = TeamBasedEnv(Config()), TeamBasedEnv(Config())
    for each in (env, untouched):
        each.reset(seed=1)
    with pytest.raises(
        ValueError,
        match=r"team 15, member 5: Attack Target is -7\.0, but must be a whole number from 0 to 100",
    ):
        env.step(
            {
                0: {0: {action.Move: {action.Direction: 0}}},
                15: {5: {action.Attack: {action.Style: action.Melee, action.Target: -7.0}}},
            }
        )
    spellings = (
        {0: {np.int64(1): {action.Move: {action.Direction: action.East}}}},
        {0: {1: {"Move": {"Direction": np.int32(2)}}}},
    )
    results = env.step(spellings[0]), untouched.step(spellings[1])
    assert_trees_equal(*([each[0][0][1], *each[1:]] for each in results))
    assert results[0][0][0][1]["Entity"]["Continuous"][0, COL] == 27


def test_rollout_scores_repeats_with_a_seed_and_survives_a_broken_team_only_in_parallel(capsys, caplog):
    conf = Config()
    runs = [
        RollOut(conf, lineup(conf, Broken), parallel=True, show_progress=False).run(30, seed=3)
        for _ in range(2)
    ]
    assert runs[0] == runs[1]
    (result,) = runs[0]
    assert sum(each.alive_score for each in result.values()) == pytest.approx(32)
    assert (result[0].policy_id, result[0].time_alive, result[15].policy_id) == ("CombatTeam", 30, "mine")
    assert "Combat-0 (CombatTeam)" in capsys.readouterr().out
    assert "Team mine does nothing" in caplog.text
    with pytest.raises(ZeroDivisionError):
        RollOut(conf, lineup(conf, Broken), show_progress=False).run(1)


def test_a_config_field_takes_effect_or_is_refused():
    conf = CompetitionConfig()
    conf.PLAYER_N, conf.PLAYERS, conf.OPTIONS["combat_lock"] = 12, [None] * 4, 2
    assert (conf.game().team_size, conf.game().combat_lock, CompetitionConfig().game().combat_lock) == (
        3,
        2,
        0,
    )
    conf.PLAYER_DEATH_FOG_SPED = 1
    with pytest.raises(ValueError, match="Did you mean 'PLAYER_DEATH_FOG_SPEED'"):
        TeamBasedEnv(conf)
    with pytest.raises(ValueError, match="16 teams, but 1 were given"):
        RollOut(Config(), [Broken("one", Config())])


def test_a_player_can_leave_moving_and_fighting_to_a_network_as_the_official_baseline_does():
    class Trader(baselines.Melee):
        def __call__(self, obs):
            super(baselines.Combat, self).__call__(obs)
            self.use()
            self.exchange()
            return self.actions

    class Traders(scripted.ScriptedTeam):
        agent_klass = (Trader,)

    conf = Config()
    env, traders, fighters = TeamBasedEnv(conf), Traders("a", conf), scripted.MeleeTeam("b", conf)
    obs, kinds = env.reset(seed=0), set()
    for _ in range(40):
        whole = {team: fighters.act(own) for team, own in obs.items()}
        for team, own in obs.items():
            for member, chosen in traders.act(own).items():
                expected = {
                    kind: how for kind, how in whole[team][member].items() if kind not in ("Move", "Attack")
                }
                assert chosen == expected
                kinds |= chosen.keys()
        obs = env.step(whole)[0]
    assert kinds


def test_save_replay_writes_a_gif_of_each_episode(tmp_path):
    conf = Config()
    conf.SAVE_REPLAY, conf.RENDER = str(tmp_path / "eval"), False
    teams = [scripted.RandomTeam(str(team), conf) for team in range(conf.PLAYER_POLICIES)]
    RollOut(conf, teams, show_progress=False).run(n_timestep=5, n_episode=2, seed=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["eval-1.gif", "eval-2.gif"]


def test_the_fields_that_scripts_read_are_the_games_and_cannot_be_changed_in_vain():
    conf = CompetitionConfig()
    game = conf.game()
    assert (conf.PLAYER_TEAM_SIZE, conf.PLAYER_VISION_DIAMETER, len(CompetitionConfig.PLAYERS)) == (8, 15, 16)
    assert (game.reach, game.inventory_size + 1) == (conf.COMBAT_MAGE_REACH, conf.ITEM_INVENTORY_CAPACITY)
    conf.COMBAT_MAGE_REACH = 4
    with pytest.raises(ValueError, match="COMBAT_MAGE_REACH can be read and not changed"):
        conf.game()
