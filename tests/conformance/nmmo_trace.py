"""Replays a recording of Neural MMO with its random outcomes supplied, and compares every frame."""

import json
from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import jaxenv
from jaxenv.compat.nmmo2.event_log import events_between
from jaxenv.games.nmmo import ENTITY_COLUMNS, Births, Chance, Level, Recruits
from jaxenv.games.nmmo.state import Items
from jaxenv.games.nmmo.state.tasks import Status
from jaxenv.kit import trees
from tests.conformance.nmmo_options import options_for, task_options_for
from tests.helpers import KEY

ARGUMENTS = [  # in the order of a recording's columns
    ("Move", "Direction"),
    ("Attack", "Style"),
    ("Attack", "Target"),
    ("Use", "InventoryItem"),
    ("Buy", "MarketItem"),
    ("Give", "InventoryItem"),
    ("Give", "Target"),
    ("GiveGold", "Price"),
    ("GiveGold", "Target"),
    ("Destroy", "InventoryItem"),
    ("Sell", "InventoryItem"),
    ("Sell", "Price"),
    ("Comm", "Token"),
]
EVENT_CODES = {
    1: ["eat_food"],
    2: ["drink_water"],
    11: ["score_hit"],
    12: ["kill_player", "kill_npc"],
    13: ["fire_ammo"],
    21: ["eat_ration", "drink_potion"],
    22: ["give_item"],
    23: ["destroy_item"],
    24: ["harvest_item"],
    25: ["equip_item"],
    26: ["loot_item"],
    31: ["give_gold"],
    32: ["list_item"],
    33: ["earn_gold"],
    34: ["buy_item"],
    35: ["loot_gold"],
    41: ["level_up"],
}
ID, TYPE, OWNER, LEVEL, QUANTITY, EQUIPPED, PRICE, LISTED_IN = 0, 1, 2, 3, 5, 14, 15, 16


class FirstLook(NamedTuple):
    """What frame 0 needs of a TimeStep."""

    obs: dict
    action_mask: dict


class Recording(dict):
    def __init__(self, path):
        with np.load(path) as file:
            super().__init__(file)
        self.meta = json.loads(str(self["meta"]))
        self.env = jaxenv.make("nmmo", **options_for(self.meta["config"]), **task_options_for(self.meta))

    def rows(self, name, step):
        """Of a table whose first column is the step or the frame."""
        return self[name][self[name][:, 0] == step, 1:]


def assert_replays(path):
    recording = Recording(path)
    env, steps = recording.env, recording.meta["steps"]
    state, ts = start(recording)
    step, shown = env.step, None
    if env.has_tasks:  # each task of the curriculum has a copy of the world, and all copies play alike
        state = jax.jit(jax.vmap(env.with_tasks, (None, 0, None)))(
            state, np.arange(len(env.tasks)), env.params
        )
        ts = trees.index(ts, None)
        step = partial(step_copies, env)
    for frame in range(steps + 1):
        before, (shown, ts) = shown, jax.device_get((state, ts))
        try:
            if env.has_tasks:
                assert_tasks_equal(recording, frame, shown, ts)
                shown, ts = trees.index((shown, ts), 0)
            our_id = assert_frame_equal(recording, frame, shown, ts)
            if env.keep_deeds and frame:
                assert_log_equal(recording, frame, events_between(before, shown))
        except AssertionError as error:
            raise AssertionError(f"{path.name}, frame {frame}: {error}") from None
        if frame < steps:
            action = action_at(recording, frame, ts.obs, our_id)
            params = env.params.replace(chance=chance_at(recording, frame, shown))
            state, ts = step(KEY, state, action, params=params)
    if shown.winners is not None:
        assert (np.flatnonzero(shown.winners) + 1).tolist() == recording.meta["winners"]


@partial(jax.jit, static_argnums=0)
def step_copies(env, key, states, action, params):
    return jax.vmap(lambda state: env.step(key, state, action, params=params))(states)


def assert_tasks_equal(recording, frame, states, ts):
    """The original computes in float64, so progress and rewards agree to the rounding of float32."""
    if not frame:
        return
    present = recording["players"][frame - 1, :, ID] != 0
    reward = recording["task_reward"][frame - 1]
    if recording.meta["tasks"]:  # these are the tasks' own, before the game puts -1 for dying in their place
        reward = present * np.where(recording["terminated"][frame - 1], -1, reward)
    for task, name in enumerate(recording.env.task_names):
        progress = recording["task_progress"][frame - 1, task]
        assert_allclose(states.tasks.progress[task], progress, atol=3e-7, rtol=0, err_msg=name)
        assert_allclose(ts.reward[task], reward[task], atol=1e-6, rtol=0, err_msg=name)
        assert_array_equal(states.tasks.completed[task], recording["task_completed"][frame - 1, task], name)


def assert_log_equal(recording, frame, ours):
    """The drop-in's log has no ids of items. Nor has it the loot of one who dies on the same tick."""
    theirs = recording["events"][(recording["events"][:, 1] == frame) & (recording["events"][:, 0] > 0)]
    has_item_id = np.isin(theirs[:, 2], [13, 21, 24, 25, 26, 32, 34])
    theirs = np.c_[theirs[:, :-1], np.where(has_item_id, 0, theirs[:, -1])]
    is_dead = recording["players"][frame, :, ID] == 0

    def comparable(rows):
        is_loot = rows[:, 2] == 26
        rows = np.c_[rows[:, :5], np.where(is_loot, 0, rows[:, 5]), rows[:, 6:]]  # a stack may grow again
        return sorted(rows[~(is_loot & is_dead[rows[:, 0] - 1])].tolist())

    assert comparable(ours[:, 1:]) == comparable(theirs), "the event log"


def start(recording):
    env, players, carried = (
        recording.env,
        recording["players"][0].astype(np.int32),
        recording.rows("items", 0),
    )
    level = Level(np.ascontiguousarray(recording["tiles"][0]), players[:, 2:4])
    params = env.params.replace(chance=chance_at(recording, -1, None))
    if recording.meta["standard_start"]:
        return env.reset(KEY, level=level, params=params)
    state = jax.jit(env.begin)(KEY, level, params)
    given = {
        name: players[:, ENTITY_COLUMNS.index(name)]
        for name in ("row", "col", "gold", "health", "food", "water", "item_level")
    }
    if env.has_status:
        frozen_for, given["kind"] = (
            players[:, ENTITY_COLUMNS.index(name)] for name in ("freeze", "npc_type")
        )
        state = state.replace(status=Status(frozen_for, frozen_for, is_scout=frozen_for > 0))
    state = state.with_players(**given, level=players[:, 15::2].T, experience=players[:, 16::2].T)
    items = np.zeros((len(Items._fields), env.inventory_size, env.players), np.int32)
    for owner in np.unique(carried[:, OWNER]):
        own = carried[carried[:, OWNER] == owner]
        items[:5, : len(own), owner - 1] = own[:, [TYPE, LEVEL, QUANTITY, EQUIPPED, PRICE]].T
    if state.items is not None:
        state = state.replace(items=Items(*items)._replace(equipped=items[3] > 0))

    @jax.jit
    def look(state, params):
        state = env.refresh(state)
        return state, FirstLook(env.observe(state, params), env.action_mask(state, params))

    return look(state, env.params)


def chance_at(recording, step, state):
    """Step -1 is the reset."""
    if recording.meta["kind"] == "exact":
        return None
    env = recording.env
    regrows = np.zeros((env.map_size,) * 2, bool)
    regrows[tuple(recording.rows("tile_respawns", step).T)] = True
    players, buyers = np.arange(1, env.players + 1), recording.rows("buy_order", step)[:, 0]
    buy_turns = players + env.players
    buy_turns[buyers - 1] = np.arange(len(buyers))

    loot_order, looted = (
        np.zeros((2, env.inventory_size, env.players), np.int32),
        recording.rows("loot_order", step),
    )
    for victim in np.unique(looted[:, 0]):
        own = looted[looted[:, 0] == victim, 1:3]
        loot_order[:, : len(own), victim - 1] = own.T
    wander = np.full(env.npcs, 4, np.int32)
    if state is not None and state.npcs is not None:
        for npc, direction, _, pursued in recording.rows("npc_actions", step):
            may_wander = pursued == 0 or env.npc_waves == "sandwich"  # where it drifts after a target
            wander[(state.npcs.id == npc) & state.npcs.alive & may_wander] = direction
    spawns = recording.rows("npc_spawns", step + 1).astype(np.int32)
    births = np.zeros((len(Births._fields), env.npc_attempts), np.int32)
    births[:, : len(spawns)] = spawns[:, [0, 1, 2, 4, 6, 7, 8, 9, 10]].T
    return Chance(
        regrows=regrows,
        weapon_drops=np.isin(players, recording.rows("weapon_drops", step)[:, 0]),
        buy_turns=buy_turns.astype(np.int32),
        loot_order=loot_order,
        wander=wander,
        births=Births(births[0] < 0, *births[1:]),
        recruits=recruits_at(recording, step) if env.npc_waves != "none" else None,
        respawns=respawns_at(recording, step) if env.respawn != "never" else None,
    )


def recruits_at(recording, step):
    listed = recording.rows("recruits", step + 1).astype(np.int32)
    columns = np.pad(listed, [(0, recording.env.npcs - len(listed)), (0, 0)]).T
    return Recruits(columns[0] > 0, columns[:2], columns[2], columns[3], columns[4:])


def respawns_at(recording, step):
    places, listed = np.zeros((2, recording.env.players), np.int32), recording.rows("respawns", step)
    places[:, listed[:, 0] - 1] = listed[:, 1:].T
    return places


def action_at(recording, step, obs, our_id):
    """The recorded ids, as rows of our tables."""
    spec, resolved = recording.env.action_spec, recording["action_resolved"][step].astype(np.int32)
    action = {kind: {} for kind in spec}
    for (kind, name), values in zip(ARGUMENTS, resolved.T, strict=True):
        if kind not in spec:
            continue
        if name in ("InventoryItem", "MarketItem"):
            values = rows_with(
                obs[name.removesuffix("Item")][..., ID], [our_id.get(each, 0) for each in values]
            )
        elif name == "Target":
            values = rows_with(obs["Entity"][..., ID], values)
        elif name in ("Price", "Token"):
            values = np.where(values > 0, values - 1, spec[kind][name].noop)
        action[kind][name] = np.maximum(values, 0).astype(np.int32)
    return action


def rows_with(ids, wanted):
    found = (ids == np.array(wanted)[:, None]) & (ids != 0)
    return np.where(found.any(axis=1), found.argmax(axis=1), ids.shape[-1])


def assert_frame_equal(recording, frame, state, ts):
    """Gives our id for each of the recording's items."""
    env = recording.env
    assert_array_equal(state.tiles, recording["tiles"][frame], "tiles")
    entities = np.asarray(global_observation(env, state)["Entities"])
    assert_array_equal(entities[: env.players], recording["players"][frame], "players")
    if "npcs" in recording:
        assert by_id(entities[env.players :]) == by_id(recording["npcs"][frame]), "npcs"
    if frame:
        for name in ("terminated", "truncated", *["reward"] * (not env.has_tasks)):
            assert_array_equal(getattr(ts, name), recording[name][frame - 1], name)
        assert_events_equal(recording, frame, ts.info["events"])

    views = ts.obs["Entity"][..., ID]
    assert_array_equal(np.sort(views), np.sort(recording["view"][frame]), "view")
    items, our_id = recording.rows("items", frame), {}
    if env.has("item"):
        our_id = matched_items(items, ts.obs["Inventory"].reshape(-1, 16), state.items)
    assert_masks_equal(recording, frame, ts, items, our_id)
    if frame < len(recording["obs_AgentId"]):
        assert_watched_equal(recording, frame, ts.obs)
    return our_id


@partial(jax.jit, static_argnums=0)
def global_observation(env, state):
    return env.global_observation(state)


def by_id(table):
    return sorted(table[table[:, ID] != 0].tolist())


def without_ids(table):
    return sorted(table[table[:, ID] != 0, 1:].tolist())


def matched_items(theirs, ours, held):
    """Items that are equal in all else, the time of their listing included, are interchangeable."""
    ours = ours[ours[:, ID] != 0]
    ours = np.c_[ours, np.where(ours[:, PRICE] > 0, held.since.ravel()[ours[:, ID] - 1] - 1, -1)]
    theirs, ours = (table[np.lexsort(table[:, 1:].T)] for table in (theirs, ours))
    assert_array_equal(ours[:, 1:], theirs[:, 1:], "items")
    return dict(zip(theirs[:, ID].tolist(), ours[:, ID].tolist(), strict=True))


def assert_events_equal(recording, frame, events):
    log = recording["events"][(recording["events"][:, 1] == frame) & (recording["events"][:, 0] > 0)]
    for code, names in EVENT_CODES.items():
        counts = np.bincount(log[log[:, 2] == code, 0] - 1, minlength=recording.env.players)
        assert_array_equal(sum(events[name] for name in names), counts, str(names))


def assert_masks_equal(recording, frame, ts, items, our_id):
    """For those who were alive before the step. Their rows are put in our order."""
    env = recording.env
    present = recording["players"][max(frame - 1, 0), :, ID] != 0
    items = np.c_[[our_id[each] for each in items[:, ID].tolist()], items[:, 1:]]
    for kind, name in (each for each in ARGUMENTS if each[0] in env.action_spec):
        ours, theirs = ts.action_mask[kind][name], recording[f"mask_{kind}_{name}"][frame]
        if name == "Token":
            assert ours[:, -1].all(), "our no-op"
            ours = ours[:, :-1]
        for player in np.flatnonzero(present):
            found, expected = ours[player].tolist(), theirs[player].tolist()
            if name in ("Target", "InventoryItem", "MarketItem"):
                our_ids, their_ids = {
                    "Target": lambda p: (ts.obs["Entity"][p], recording["view"][frame, p]),
                    "InventoryItem": lambda p: (ts.obs["Inventory"][p], items[items[:, OWNER] == p + 1, ID]),
                    "MarketItem": lambda p: (ts.obs["Market"], items[items[:, PRICE] > 0, ID]),
                }[name](player)
                found = (sorted(our_ids[np.flatnonzero(found[:-1]), ID]), found[-1])
                expected = (sorted(their_ids[np.flatnonzero(expected[:-1])]), expected[-1])
            assert found == expected, f"the mask {kind} {name} of player {player + 1}"


def assert_watched_equal(recording, frame, obs):
    env, player = recording.env, recording.meta["watched"] - 1
    for name, spec in env.observation_spec.items():
        if name.startswith("Task"):
            continue
        if spec.shared and not recording["players"][frame, player, ID]:
            continue  # the original blanks these too, for one who has died
        ours, theirs = obs[name] if spec.shared else obs[name][player], recording[f"obs_{name}"][frame]
        assert ours.shape == theirs.shape, name
        if name == "Tile" and env.observe_fog and theirs.any():
            # With the fog's column, the original goes on showing the materials of frame 0.
            theirs = np.c_[theirs[:, :2], recording["tiles"][frame, theirs[:, 0], theirs[:, 1]], theirs[:, 3]]
        as_set = {"Entity": by_id, "Inventory": without_ids, "Market": without_ids}.get(
            name, np.ndarray.tolist
        )
        assert as_set(np.asarray(ours)) == as_set(np.asarray(theirs)), f"the observation {name}"
