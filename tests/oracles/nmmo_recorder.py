"""Records an episode of the original on a random map of our own, with the outcome of every draw."""

import json
import sys
from collections import defaultdict

import nmmo
import numpy as np
from nmmo.core import action, config
from nmmo.core.tile import Tile
from nmmo.entity.entity import EntityState
from nmmo.entity.npc_manager import NPCManager
from nmmo.entity.player import Player
from nmmo.lib.event_code import EventCode
from nmmo.systems import item
from nmmo.systems.inventory import Inventory

from tests.oracles.nmmo_original import make, random_legal
from tests.oracles.nmmo_tasks import mini_game, of_each_player, tasks_for_everyone

MATERIAL_SHARES = {1: 14, 2: 26, 4: 22, 5: 12, 7: 5, 9: 5, 11: 5, 13: 5, 15: 6}
ARGUMENTS = (
    "Move Direction, Attack Style, Attack Target, Use InventoryItem, Buy MarketItem, Give InventoryItem, "
    "Give Target, GiveGold Price, GiveGold Target, Destroy InventoryItem, Sell InventoryItem, Sell Price, "
    "Comm Token"
)
WIDTHS = {
    **{"items": 18, "events": 8, "npc_spawns": 12, "npc_actions": 5},
    **{"tile_respawns": 3, "weapon_drops": 2, "buy_order": 2, "loot_order": 5},
    **{"recruits": 7, "respawns": 4},
}

rows = defaultdict(list)


def before(owner, name, listener):
    plain = getattr(owner, name)

    def listened(*args, **kwargs):
        listener(*args)
        return plain(*args, **kwargs)

    setattr(owner, name, listened)


def listen(realm):
    def removed(inventory, gone, *_):
        if not inventory.entity.alive and victims[-1:] == [inventory.entity]:
            rows["loot_order"].append(
                [realm.tick, inventory.entity.ent_id, gone.type_id.val, gone.level.val, 0]
            )

    def decided(npcs):
        chosen = {}
        for npc_id, npc in npcs.entities.items():
            realm.map.pathfinding_cache.clear()  # or history would choose among equal paths
            chosen[npc_id] = npc.decide()
            direction = chosen[npc_id].get(action.Move, {}).get(action.Direction, action.Stay)
            pursued = npc.target.ent_id if npc.target else 0
            rows["npc_actions"].append(
                [realm.tick, npc_id, action.Direction.edges.index(direction), 0, pursued]
            )
        return chosen

    victims = []
    before(Player, "receive_damage", lambda player, *_: victims.append(player))
    before(Inventory, "remove", removed)
    before(Tile, "_respawn", lambda tile: rows["tile_respawns"].append([realm.tick - 1, *tile.pos]))
    before(action.Buy, "call", lambda _, buyer, __: rows["buy_order"].append([realm.tick, buyer.ent_id]))
    NPCManager.actions = decided


def give_a_head_start(realm, rng):
    for player in realm.players.values():
        if realm.config.EXCHANGE_SYSTEM_ENABLED:
            player.gold.update(int(rng.integers(120)))
        for skill in player.skills.skills if realm.config.PROGRESSION_SYSTEM_ENABLED else ():
            if hasattr(skill, "SKILL_ID"):
                skill.exp.update(int(rng.integers(400)))
                skill.level.update(int(skill.experience_calculator.level_at_exp(skill.exp.val)))
        for _ in range(rng.integers(14) * realm.config.ITEM_SYSTEM_ENABLED):
            player.inventory.receive(rng.choice(item.ALL_ITEM)(realm, int(rng.integers(1, 4))))


def keep_frame(frames, env, obs, known):
    realm, count = env.realm, env.config.PLAYER_N
    frames["tiles"].append([[tile.material_id.val for tile in row] for row in realm.map.tiles])
    table = {row[0]: row for row in EntityState.Query.table(realm.datastore)}
    frames["players"].append([table.get(player + 1, np.zeros(31)) for player in range(count)])
    frames["npcs"].append(
        [table.get(each, np.zeros(31)) for each in [*realm.npcs, *[0] * env.config.NPC_N][: env.config.NPC_N]]
    )
    for npc in (npc for npc_id, npc in realm.npcs.items() if npc_id not in known):
        known.add(npc.ent_id)
        style = action.Style.edges.index(npc.skills.style)
        if npc.droptable is None:
            rally = getattr(npc, "rally_point", None) or (0, 0)
            rows["recruits"].append([realm.tick, *npc.pos, style, npc.npc_type.val, *rally])
            continue
        gear = [getattr(npc.equipment, name, 0) for name in ("level", "melee_attack", "melee_defense")]
        drops = [each.item.ITEM_TYPE_ID for each in npc.droptable.drops]
        drops = [sum(each for each in drops if (each < 5) == is_armor) for is_armor in (True, False)]
        rows["npc_spawns"].append([realm.tick, npc.ent_id, *npc.pos, 0, style, 0, *gear, *drops])
    for row in item.ItemState.Query.table(realm.datastore) if env.config.ITEM_SYSTEM_ENABLED else ():
        listing = realm.exchange._item_listings.get(row[0]) if env.config.EXCHANGE_SYSTEM_ENABLED else None
        rows["items"].append([realm.tick, *row, listing.tick if listing else -1])

    def of_everyone(part):
        blank = np.zeros_like(part(next(iter(obs.values()))))
        return [np.array(part(obs[player])) if player in obs else blank for player in range(1, count + 1)]

    frames["view"].append(of_everyone(lambda own: own["Entity"][:, 0]))
    for kind, arguments in next(iter(obs.values()))["ActionTargets"].items():
        for name in arguments:
            masks = of_everyone(lambda own, kind=kind, name=name: own["ActionTargets"][kind][name] > 0)
            frames[f"mask_{kind}_{name}"].append(masks)
    for name in obs.get(1, {}).keys() - {"Task", "ActionTargets"}:
        frames[f"obs_{name}"].append(np.array(obs[1][name]))


def give_an_outfit(player, level):
    for kind in (item.Hat, item.Top, item.Bottom, item.Spear, item.Whetstone):
        piece = kind(player.realm, level)
        piece.quantity.update(5 if kind is item.Whetstone else 1)
        player.inventory.receive(piece)
        piece.equip(player, piece._slot(player))


def choose(rng, obs, inwards, centre):
    """Mostly legal. Now and then it ignores the masks, or holds back so that the combat lock lifts.

    With the chance `inwards`, it steps towards the centre.
    """
    chosen = random_legal(rng, obs)
    for kind, arguments in obs["ActionTargets"].items():
        if rng.random() < 0.15:
            chosen[kind] = {name: int(rng.integers(min(len(mask), 8))) for name, mask in arguments.items()}
        if rng.random() < {"Attack": 0.7, "Destroy": 0.95, "Give": 0.6, "Sell": 0.7}.get(kind, 0):
            del chosen[kind]
    if inwards and rng.random() < inwards:
        down, right = centre - obs["Tile"][len(obs["Tile"]) // 2, :2]
        chosen["Move"] = {"Direction": int(down > 0) if abs(down) > abs(right) else 2 + int(right < 0)}
    return chosen


def resolved(chosen, obs):
    def meaning(name, index):
        table = {"Target": "Entity", "InventoryItem": "Inventory", "MarketItem": "Market"}.get(name)
        if table:
            return obs[table][index, 0] if index < len(obs[table]) else 0
        return index + (name in ("Price", "Token"))

    columns = [each.split() for each in ARGUMENTS.split(", ")]
    return [meaning(name, chosen[kind][name]) if kind in chosen else 0 for kind, name in columns]


def record(path, seed, tasks=(), game=None, game_attributes=None, inwards=0, **fields):
    rng, size = np.random.default_rng(seed), fields["MAP_SIZE"]
    shares = {
        kind: share
        for kind, share in MATERIAL_SHARES.items()
        if kind < 7 or fields.get("PROFESSION_SYSTEM_ENABLED", True)
    }
    tiles = rng.choice(list(shares), (size, size), p=np.array(list(shares.values())) / sum(shares.values()))
    heights = np.random.default_rng(seed).random((size, size))  # from which a mini-game makes its own tiles
    nmmo.Env._load_map_file = lambda *_: {"map": tiles.copy(), "fractal": heights}
    formula = fields.pop("formula", "subtract")
    if formula == "ratio":
        fields["COMBAT_DAMAGE_FORMULA"] = config.original_combat_damage_formula
    nmmo.MapGenerator.generate_all_maps = lambda *_: None
    if game:
        fields["game_for"] = lambda env: mini_game(env, game, game_attributes)
    env, _ = make(seed, MAP_RESET_FROM_FRACTAL=False, ALLOW_MULTI_TASKS_PER_AGENT=bool(tasks), **fields)
    by_entry = [tasks_for_everyone(entry, env.config.TEAMS) for entry in tasks] or [env.tasks] * bool(game)
    if tasks:  # everyone has all of them at once, as they change nothing in the world
        env.tasks = [task for of_entry in by_entry for task in of_entry]
        env._map_task_to_agent()
        for player in list(env.realm.players.values())[:6]:
            give_an_outfit(player, 1 + player.ent_id % 2)
    give_a_head_start(env.realm, rng)
    listen(env.realm)
    env._compute_observations()
    obs, frames, known = {player: env.obs[player].to_gym() for player in env.agents}, defaultdict(list), set()
    keep_frame(frames, env, obs, known)
    everyone = range(1, env.config.PLAYER_N + 1)
    winners = None
    while env.agents and not winners:
        actions = {each: choose(rng, obs[each], inwards, size // 2) for each in sorted(env.realm.players)}
        frames["action_resolved"].append(
            [resolved(actions[each], obs[each]) if each in actions else [0] * 13 for each in everyone]
        )
        obs, *results, _ = env.step(actions)
        reward, terminated, _ = results
        for player in env.dead_this_tick.values():
            if player.alive:  # it has respawned, and plays on
                terminated[player.ent_id] = False
                rows["respawns"].append([env.realm.tick - 1, player.ent_id, *player.pos])
        # The original names the winners of a task only on the next tick.
        winners = game and env.game._check_winners(terminated)
        if winners and env.realm.tick < env.config.HORIZON:
            terminated.update(dict.fromkeys(terminated, True))
        if by_entry:
            count = len(everyone)
            frames["task_progress"].append(
                [of_each_player(each, lambda t: t.progress, count) for each in by_entry]
            )
            frames["task_completed"].append(
                [of_each_player(each, lambda t: t.completed, count) for each in by_entry]
            )
            paid = (
                [of_each_player(each, lambda task: task.last_reward, count) for each in by_entry]
                if tasks
                else []
            )
            frames["task_reward"].append(paid or [[reward.get(player, 0) for player in everyone]])
        for name, result in zip(("reward", "terminated", "truncated"), results):  # noqa: B905
            frames[name].append([result.get(player, 0) for player in everyone])
        keep_frame(frames, env, obs, known)

    rows["events"] = env.realm.event_log.get_data()[:, 1:].tolist()
    for player, tick, code, kind, *_ in rows["events"]:
        if code == EventCode.HARVEST_ITEM and kind in (5, 6, 7):
            rows["weapon_drops"].append([tick - 1, player])
    settings = {
        name: getattr(env.config, name)
        for name in dir(env.config)
        if name.isupper() and not name.startswith("PATH")
    }
    meta = {"kind": "chance", "steps": env.realm.tick, "watched": 1, "standard_start": False}
    meta["config"] = {**settings, "COMBAT_DAMAGE_FORMULA": formula}
    meta |= {
        "tasks": tasks,
        "game": game,
        "game_attributes": game_attributes,
        "winners": sorted(winners or ()),
    }
    arrays = {
        name: np.array(values, np.float32 if name in ("reward", "task_reward", "task_progress") else np.int16)
        for name, values in frames.items()
    }
    arrays |= {name: np.array(rows[name], np.int16).reshape(-1, width) for name, width in WIDTHS.items()}
    arrays["tiles"] = arrays["tiles"].astype(np.int8)
    np.savez_compressed(path, meta=json.dumps(meta, default=lambda _: None), **arrays)
    return env.realm.tick


if __name__ == "__main__":
    print(record(**json.loads(sys.argv[1])))
