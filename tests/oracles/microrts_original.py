"""Drives gym-microrts 0.6.0. It runs in that package's environment, and imports nothing from jaxenv.

microrts_original.py grid  OUT.npz SETTINGS_JSON    random grid actions through its vector environment
microrts_original.py lists OUT.npz SETTINGS_JSON    random order lists, issued to its engine as a bot's are
microrts_original.py bots  OUT.gz  SETTINGS_JSON    games between its bots, with what each bot ordered
microrts_original.py time  KIND ROWS                game ticks per second: shared_memory, standard or BOT
"""

import gzip
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

import gym_microrts
import jpype
import numpy as np
from gym_microrts import microrts_ai
from gym_microrts.envs import vec_env
from microrts_driver import sample, time_steps

ENGINE_FOLDER = Path(gym_microrts.__path__[0], "microrts")
STEPS = [(0, -1), (1, 0), (0, 1), (-1, 0)]  # by direction
TYPE_NAMES = ["Resource", "Base", "Barracks", "Worker", "Light", "Heavy", "Ranged"]
COMPETITION_BOTS = {"CoacAI": microrts_ai.coacAI, "Mayari": microrts_ai.mayari}
REWARD_WEIGHT = [10.0, 1.0, 1.0, 0.2, 1.0, 4.0]


def random_map(rng, width, height, fill):
    """A map with about the share `fill` of its cells taken, and with at least one unit for each player."""
    count = max(2, round(fill * width * height))
    cells = rng.permutation(width * height)
    walls = np.isin(np.arange(width * height), cells[count : count + width * height // 12])
    units = []
    for number, cell in enumerate(cells[:count]):
        kind = 3 if number < 2 else rng.choice(7, p=[0.2, 0.13, 0.1, 0.33, 0.08, 0.06, 0.1])
        player = -1 if kind == 0 else number % 2
        load = rng.integers(1, 5) if kind == 0 else rng.integers(2) * (kind == 3)
        hp = 1 if kind == 0 else rng.integers(1, 7)
        units.append(
            f'<rts.units.Unit type="{TYPE_NAMES[kind]}" ID="{number}" player="{player}" x="{cell % width}" '
            f'y="{cell // width}" resources="{load}" hitpoints="{hp}"/>'
        )
    players = "".join(f'<rts.Player ID="{p}" resources="{rng.integers(0, 16)}"/>' for p in range(2))
    text = (
        f'<rts.PhysicalGameState width="{width}" height="{height}">'
        f"<terrain>{''.join(map(str, walls.astype(int)))}</terrain>"
        f"<players>{players}</players><units>{''.join(units)}</units></rts.PhysicalGameState>"
    )
    return text, walls.reshape(height, width)


def start(maps, settings):
    """The original's vector environment, with one self-play game on each map."""

    class WithUnitTable(vec_env.MicroRTSGridModeVecEnv):
        def start_client(self):
            self.real_utt = jpype.JClass("rts.units.UnitTypeTable")(settings["unit_table"])
            super().start_client()

    paths = []
    for number, text in enumerate(maps):
        path = Path(settings["folder"], f"{number}.xml")
        path.write_text(text)
        paths += [os.path.relpath(path, ENGINE_FOLDER)] * 2
    return WithUnitTable(
        len(paths),
        0,
        settings["fog"],
        settings["max_steps"],
        map_paths=paths,
        reward_weight=np.array(REWARD_WEIGHT),
    )


def note_positions(trace, games):
    counts = []
    for game in games:
        units = list(game.getUnits())
        counts.append(len(units))
        for unit in units:
            row = [unit.getType().ID, unit.getPlayer(), unit.getX(), unit.getY(), unit.getHitPoints()]
            trace["units"].append([*row, unit.getResources(), *running_action(game, unit)])
    trace["unit_count"].append(counts)
    trace["time"].append([game.getTime() for game in games])
    trace["resources"].append([[game.getPlayer(p).getResources() for p in range(2)] for game in games])


def running_action(game, unit):
    assignment = game.getActionAssignment(unit)
    if assignment is None:
        return [-1] * 7
    action = assignment.action
    kind = action.getType()
    direction = action.getDirection() if 1 <= kind <= 4 else -1
    product = action.getUnitType().ID if kind == 4 else -1
    target = [action.getLocationX(), action.getLocationY()] if kind == 5 else [-1, -1]
    return [kind, direction, product, *target, assignment.time, assignment.time + action.ETA(unit)]


def record_grid(rng, env, walls, settings, trace):
    obs = env.reset()
    for step in range(settings["steps"] + 1):
        note_positions(trace, [client.gs for client in env.vec_client.selfPlayClients])
        mask = env.get_action_mask()
        trace["mask"].append(np.packbits(mask.astype(bool), axis=-1))
        groups = [part.argmax(axis=-1) for part in np.split(obs[..., :27], [5, 10, 13, 21], axis=-1)]
        # This release has no terrain group, and shows piles to player 1 as its own; later ones mend both.
        groups[2][groups[3] == 1] = 0
        trace["obs"].append(np.stack([*groups, np.repeat(walls, 2, axis=0)], axis=1).astype(np.uint8))
        if settings["fog"]:
            trace["visibility"].append(obs[:, None, :, :, 28].astype(np.uint8))
        if step == settings["steps"]:
            return
        acting, chosen = sample(rng, mask, settings["unmasked"])
        action = np.zeros((*mask.shape[:2], 7), np.int32)
        action[acting] = chosen
        trace["actions"] += np.column_stack(
            [[step] * len(chosen), *np.divmod(acting[0], 2), acting[1], chosen]
        ).tolist()
        obs, reward, done, infos = env.step(action)
        trace["reward"].append(reward)
        trace["done"].append(done)
        trace["raw_rewards"].append(np.array([info["raw_rewards"] for info in infos], np.int8))


def record_lists(rng, env, walls, settings, trace):
    """Rows of `orders` are step, game, player, x, y, action type, parameter, product, position."""
    env.reset()
    system, java_io = jpype.JClass("java.lang.System"), jpype.JPackage("java").io
    system.setErr(
        java_io.PrintStream(java_io.File(os.devnull))
    )  # it prints a stack trace for each late order
    games = [client.gs for client in env.vec_client.selfPlayClients]
    over = [False] * len(games)
    for step in range(settings["steps"]):
        note_positions(trace, games)
        for index, game in enumerate(games):
            if over[index]:
                continue
            lists = [random_list(rng, game, player, settings["unmasked"]) for player in range(2)]
            for player, (player_action, rows) in enumerate(lists):
                trace["orders"] += [
                    [step, index, player, *row, position] for position, row in enumerate(rows)
                ]
                game.issueSafe(player_action)
            drop_unaffordable(game)
            over[index] = game.cycle()
    note_positions(trace, games)


def drop_unaffordable(game):
    """This release lets a bot's stock go negative. Later ones, and jaxenv, build nothing instead."""
    stock = [game.getPlayer(player).getResources() for player in range(2)]
    for assignment in game.getUnitActions().values():
        unit, action = assignment.unit, assignment.action
        if action.getType() == 4 and assignment.time + action.ETA(unit) == game.getTime() + 1:
            if action.getUnitType().cost > stock[unit.getPlayer()]:
                assignment.action = jpype.JClass("rts.UnitAction")(0, action.ETA(unit))
            else:
                stock[unit.getPlayer()] -= action.getUnitType().cost


def random_list(rng, game, player, unmasked):
    unit_action, player_action = jpype.JClass("rts.UnitAction"), jpype.JClass("rts.PlayerAction")()
    idle = [
        unit
        for unit in game.getUnits()
        if unit.getPlayer() == player and game.getActionAssignment(unit) is None
    ]
    rows = []
    for unit in (idle[index] for index in rng.permutation(len(idle))):
        options = list(unit.getUnitActions(game, int(rng.integers(1, 12))))
        action = options[rng.integers(len(options))]
        if rng.random() < unmasked:
            kind, direction = int(rng.integers(1, 5)), int(rng.integers(4))
            product = [game.getUnitTypeTable().getUnitType(int(rng.integers(7)))] * (kind == 4)
            action = unit_action(kind, direction, *product)
        kind, parameter = action.getType(), action.getDirection()
        if kind == 5:
            parameter = (
                (action.getLocationY() - unit.getY() + 3) * 7 + action.getLocationX() - unit.getX() + 3
            )
        rows.append([unit.getX(), unit.getY(), kind, parameter, action.getUnitType().ID if kind == 4 else 0])
        player_action.addUnitAction(unit, action)
    return player_action, rows


def record(play, path, settings):
    rng, games = np.random.default_rng(settings["seed"]), settings["games"]
    width, height = settings["width"], settings["height"]
    maps, walls = zip(*(random_map(rng, width, height, settings["fill"]) for _ in range(games)), strict=True)
    names = "units unit_count time resources mask obs visibility actions orders reward done raw_rewards"
    trace = {name: [] for name in names.split()}
    with tempfile.TemporaryDirectory() as folder:
        play(rng, start(maps, {**settings, "folder": folder}), np.array(walls), settings, trace)
    env = {
        "num_selfplay_envs": 2 * games,
        "partial_obs": settings["fog"],
        "max_steps": settings["max_steps"],
        "map_paths": np.repeat(range(games), 2).tolist(),
        "reward_weight": REWARD_WEIGHT,
        "unit_table": settings["unit_table"],
    }
    meta = {**settings, "env": env, "reference": "gym-microrts 0.6.0"}
    arrays = {name: np.array(rows) for name, rows in trace.items() if rows}
    arrays = {
        name: array.astype(np.int16) if array.dtype == np.int64 else array for name, array in arrays.items()
    }
    np.savez_compressed(path, meta=json.dumps(meta), maps=maps, **arrays)


def record_bots(path, settings):
    """The longest of several games, in the format of tests/conformance/microrts_recorded_games.py."""
    rng, width, height = np.random.default_rng(settings["seed"]), settings["width"], settings["height"]
    maps = [random_map(rng, width, height, settings["fill"]) for _ in range(6 * settings["games"])]
    with tempfile.TemporaryDirectory() as folder:
        env = start([text for text, _ in maps], {**settings, "folder": folder})
        env.reset()
    names = [f"{fog}{army}Rush" for fog in ("", "PO") for army in TYPE_NAMES[3:]]
    names = list(COMPETITION_BOTS) if settings["competition"] else names
    games = []
    for number, (client, (_, walls)) in enumerate(zip(env.vec_client.selfPlayClients, maps, strict=True)):
        game = {"map": f"random {number}", "width": width, "height": height, "fog": settings["fog"]}
        game |= {
            "terrain": "".join(map(str, walls.ravel().astype(int))),
            "bots": rng.choice(names, 2).tolist(),
        }
        games.append(game | play_bots(client.gs, game["bots"], settings))
    with gzip.open(path, "wt") as file:
        for game in sorted(games, key=lambda game: -game["ticks"])[: settings["games"]]:
            print(json.dumps(game), file=file)


def play_bots(game, names, settings):
    def position():
        units = [
            [u.getType().ID, u.getPlayer(), u.getX(), u.getY(), u.getHitPoints(), u.getResources()]
            for u in game.getUnits()
        ]
        return {
            "tick": game.getTime(),
            "stock": [game.getPlayer(p).getResources() for p in range(2)],
            "units": units,
        }

    def view(player):
        return jpype.JClass("rts.PartiallyObservableGameState")(game, player) if settings["fog"] else game

    def can_gather(player):
        """Later releases changed what a rush's workers do otherwise, so the game is cut short there."""
        if names[player] in COMPETITION_BOTS:
            return True
        units = {(unit.getType().ID, unit.getPlayer()) for unit in view(player).getUnits()}
        return (3, player) not in units or {(0, -1), (1, player)} <= units

    def bot_class(name):
        package = "ai.abstraction.partialobservability" if name[:2] == "PO" else "ai.abstraction"
        return COMPETITION_BOTS.get(name) or jpype.JClass(f"{package}.{name}")

    bots = [bot_class(name)(game.getUnitTypeTable()) for name in names]
    states, actions, over = [position()], [], False
    while not over and game.getTime() < settings["steps"] and can_gather(0) and can_gather(1):
        for player, chosen in enumerate([bots[each].getAction(each, view(each)) for each in range(2)]):
            for pair in chosen.getActions():
                unit, action, kind = pair.m_a, pair.m_b, pair.m_b.getType()
                arguments = [action.getDirection(), action.getUnitType().ID if kind == 4 else 0]
                arguments = [action.getLocationX(), action.getLocationY()] if kind == 5 else arguments
                actions.append([game.getTime(), player, unit.getX(), unit.getY(), kind, *arguments])
            game.issueSafe(chosen)
        over = game.cycle()
        if game.getTime() % 100 == 0:
            states.append(position())
    return {
        "states": [*states, position()],
        "draws": draws_behind(actions) if settings["competition"] else [],
        "actions": actions,
        "winner": game.winner(),
        "ticks": game.getTime(),
    }


def draws_behind(actions):
    """Draws that explain the actions, as rows of tick, player, x, y, kind and direction.

    Any move may have been drawn. A unit that waits may have drawn a cell that the list had given away.
    """
    draws = []
    for (tick, player), rows in itertools.groupby(actions, key=lambda row: row[:2]):
        steps, given = {}, []
        for *_, x, y, kind, direction, _ in rows:
            if kind in (1, 4):
                given.append((x + STEPS[direction][0], y + STEPS[direction][1]))
            into_given = [STEPS.index((u - x, v - y)) for u, v in given if (u - x, v - y) in STEPS]
            steps.setdefault((x, y), []).extend({0: into_given[:1], 1: [direction]}.get(kind, []))
        for (
            x,
            y,
        ), directions in steps.items():  # of a unit that is listed twice, the last is its closing step
            if directions:
                draws += [[tick, player, x, y, 0, directions[0]], [tick, player, x, y, 1, directions[-1]]]
    return draws


def ticks_per_second(kind, rows):
    """On 16x16, with random legal actions."""
    bots = [] if kind in ("shared_memory", "standard") else [getattr(microrts_ai, kind)] * rows
    vector_env = (
        vec_env.MicroRTSGridModeSharedMemVecEnv if kind == "shared_memory" else vec_env.MicroRTSGridModeVecEnv
    )
    env = vector_env(rows - len(bots), len(bots), ai2s=bots, map_paths=["maps/16x16/basesWorkers16x16.xml"])
    return time_steps(env, rows if bots else rows / 2, 2000 if kind == "shared_memory" else 700)


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    if command == "time":
        print(ticks_per_second(arguments[0], int(arguments[1])))
    elif command == "bots":
        record_bots(arguments[0], json.loads(arguments[1]))
    else:
        record({"grid": record_grid, "lists": record_lists}[command], arguments[0], json.loads(arguments[1]))
