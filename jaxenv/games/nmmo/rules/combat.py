"""Attacks, by the players in order and then by the NPCs from the oldest."""

from functools import cache
from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxenv.games.nmmo.config.constants import IMMUNE, NOBODY
from jaxenv.games.nmmo.config.numbers import NMMOParams
from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Cause, Item, Style
from jaxenv.games.nmmo.rules import inventory
from jaxenv.games.nmmo.rules.division import float_quotient
from jaxenv.games.nmmo.rules.listed import for_flagged_players
from jaxenv.games.nmmo.rules.loot import loot
from jaxenv.games.nmmo.rules.skills import trained, with_skills
from jaxenv.games.nmmo.rules.turns import Round, in_turn
from jaxenv.games.nmmo.state import Entities, Items, NMMOState
from jaxenv.games.nmmo.state.geometry import Ints, distance, first_true, pick
from jaxenv.games.nmmo.state.tasks import Deed
from jaxenv.kit import Dice, materialize, on_accelerator, put, take

_TABLED = 512  # the table of damage covers offences and defences below this


class _Fight(NamedTuple):
    """The outcome of a step's attacks. Every field is `[entity]`."""

    health: jax.Array
    damage: jax.Array  # of the last hit
    taken: jax.Array  # the sum of all hits
    last_attacker: jax.Array  # an index, or NOBODY
    attacked: jax.Array  # bool


class _Strikes(NamedTuple):
    """What the rounds of a fight change."""

    health: jax.Array  # int32[entity]; the last hit may take it below zero
    attacked: jax.Array  # bool[entity]; its own attack has landed


class _Guard(NamedTuple):
    """What each attack meets in its target."""

    defense: jax.Array  # int32[entity]
    weakness: jax.Array  # int32[entity]; the Style that beats the target, or NOBODY


@jax.named_scope("attack")
def attack(
    game: Options, state: NMMOState, style: jax.Array, target: jax.Array, dice: Dice, params: NMMOParams
) -> NMMOState:
    """Play all attacks, with the experience, the spent ammunition and the loot that follow from them.

    `style` and `target` are `int32[entity]`. A target is an index into `state.entities`, or NOBODY.
    """
    entities = state.entities
    players = game.players
    index = jnp.arange(len(target), dtype=jnp.int32)
    wants = _may_attack(game, entities, target, params)
    gear_attack = gear_defense = 0
    if game.has("equipment"):
        # A player's items matter only if it attacks or is attacked. An accelerator looks at all anyway.
        fights = state.players.alive
        if not on_accelerator():
            fights = put(wants[:players], target, jnp.bool_(True), wants)
        _, (gear_attack, gear_defense) = for_flagged_players(
            fights, _gear, state.inventory, style[:players], params.numbers
        )
    # A player who has attacked has learnt from it, and so may be harder to hurt later in the step.
    learnt = state.players
    if game.has("progression"):
        learnt = trained(learnt, style[:players], params.combat_xp, params)
    offense = _offense(game, state, style, gear_attack, params)
    before, after = (
        _damage(game, offense, style, _guard(game, state.replace(players=each), target, gear_defense, params))
        for each in (state.players, learnt)
    )

    fight = _fight(game, entities, wants, target, before, after)

    hit = fight.last_attacker != NOBODY
    killer = jnp.where(entities.alive & (fight.health == 0), fight.last_attacker, NOBODY)
    state = state.with_entities(
        entities._replace(
            health=fight.health,
            damage=fight.damage,
            attacker_id=jnp.where(hit, take(entities.id, fight.last_attacker), entities.attacker_id),
            latest_combat_tick=jnp.where(hit | fight.attacked, state.steps + 1, entities.latest_combat_tick),
        )
    )
    victim = jnp.where(take(killer, target) == index, target, NOBODY)
    slain_by = jnp.where(killer < players, Cause.PLAYER, Cause.NPC)
    state = state.replace(cause=jnp.where(killer != NOBODY, slain_by, 0)[:players] + state.cause)
    state = state.counting(
        score_hit=fight.attacked[:players],
        damage_taken=fight.taken[:players],
        kill_player=((victim != NOBODY) & (victim < players))[:players],
        kill_npc=victim[:players] >= players,
    )
    attacked = fight.attacked[:players]
    state = with_skills(state, learnt, attacked)
    if state.deeds is not None:
        struck, struck_id = target[:players], take(entities.id, target[:players])
        struck_has_learnt = take(fight.attacked, struck) & (struck < np.arange(players))
        damage = jnp.where(struck_has_learnt, after[:players], before[:players])
        struck_level = take(state.entities.level[: len(Style)].max(axis=0), struck)
        state = state.noting(
            hit=Deed(attacked, style[:players], number=damage, other=struck_id),
            kill=Deed(victim[:players] != NOBODY, level=struck_level, other=struck_id),
        )
    if game.has("equipment"):
        items, shot = for_flagged_players(attacked, _fire, state.inventory, style[:players], params.numbers)
        state = state.replace(items=items).counting(fire_ammo=shot.happened).noting(fire=Deed(*shot[:4]))
    return loot(game, state, killer, victim, dice, params) if game.has("item") else state


def _fight(
    game: Options,
    entities: Entities,
    wants: jax.Array,
    target: jax.Array,
    before: jax.Array,
    after: jax.Array,
) -> _Fight:
    """Plays the attacks. Each does the damage `before`, or `after` if its target has attacked by then."""
    index = jnp.arange(len(target), dtype=jnp.int32)
    turn = jnp.where(
        index < game.players, index, game.players - entities.id
    )  # NPCs' ids fall with each birth
    is_mortal = index >= (game.players if game.immortal else 0)
    hits_mortal = target >= (game.players if game.immortal else 0)
    if game.has_status:
        is_mortal &= entities.kind != IMMUNE
        hits_mortal = take(is_mortal, target)

    def aimed(attacks: jax.Array) -> jax.Array:
        """The targets of these attacks, and for the others an index that a scatter drops."""
        return jnp.where(attacks, target, len(target))

    def strike(so_far: _Strikes, now: Round) -> tuple[_Strikes, bool]:
        lands = now.acts & (so_far.health > 0) & (take(so_far.health, target) > 0)
        amount = jnp.where(take(so_far.attacked, target), after, before)
        struck = aimed(lands & hits_mortal)
        health = so_far.health.at[struck].add(-amount, mode="drop", wrap_negative_indices=False)
        return _Strikes(health, so_far.attacked | lands), True

    # The rounds settle only which attacks land, since the rest follows from that.
    health, attacked = in_turn(
        wants, turn, target, strike, _Strikes(entities.health, jnp.zeros_like(wants)), at_once=3
    )
    last_turn = jnp.full_like(index, NOBODY).at[aimed(attacked)].max(turn, mode="drop")
    last_attacker = Round(attacked, target).at_targets(attacked & (take(last_turn, target) == turn))
    had_attacked = attacked & (turn < last_turn)
    last_hit = jnp.where(had_attacked, take(after, last_attacker), take(before, last_attacker))
    hurt = (last_attacker != NOBODY) & is_mortal
    return _Fight(
        health=jnp.maximum(health, 0),
        damage=jnp.where(hurt, last_hit, entities.damage),
        taken=entities.health - health,
        last_attacker=last_attacker,
        attacked=attacked,
    )


def _may_attack(game: Options, entities: Entities, target: jax.Array, params: NMMOParams) -> jax.Array:
    index = np.arange(len(target), dtype=np.int32)
    apart = distance(entities.row, entities.col, take(entities.row, target), take(entities.col, target))
    protected = take(entities.time_alive, target) < params.spawn_immunity
    if not game.friendly_fire:
        protected |= index // game.team_size == target // game.team_size
    spared = (target < game.players) & jnp.where(index < game.players, protected, game.immortal)
    aims_at_another = entities.alive & (target != NOBODY) & (target != index)
    return aims_at_another & (apart <= game.reach) & ~spared


def _offense(game: Options, state: NMMOState, style: jax.Array, gear: Ints, params: NMMOParams) -> jax.Array:
    """`int32[entity]`: the strength of each attack. `gear` is what the players' equipment adds."""
    base = take(params.base_damage, style)
    own = style[: game.players]
    offense = base[: game.players] + take(params.level_damage, own) * pick(state.players.level, own) + gear
    if state.traits is None:
        return offense
    return jnp.concatenate([offense, state.traits.offense if game.has("equipment") else base[game.players :]])


def _guard(game: Options, state: NMMOState, target: jax.Array, gear: Ints, params: NMMOParams) -> _Guard:
    """The defence of each target, and the style that beats it, if any."""
    from_level = params.base_defense + params.level_defense * state.players.overall_level
    defense = game.has("progression") * from_level + gear
    if state.traits is not None:
        defense = jnp.concatenate([defense, state.traits.defense])
    experience = state.entities.experience[: len(Style)]
    is_main = experience == experience.max(axis=0)
    weakness = jnp.where(is_main.all(axis=0), NOBODY, (first_true(is_main) - 1) % len(Style))
    return _Guard(take(defense, target), take(weakness, target))


def _damage(game: Options, offense: jax.Array, style: jax.Array, guard: _Guard) -> jax.Array:
    """`int32[entity]`: the damage of each attack.

    The original rounds down a float64, which float32 would sometimes miss by 1. Hence the table.
    """
    formula = game.damage_formula, game.weakness_multiplier, game.least_damage_share
    defense = guard.defense
    beats = style == guard.weakness
    is_tabled = (jnp.minimum(offense, defense) >= 0) & (jnp.maximum(offense, defense) < _TABLED)
    tabled = take(_damage_table(*formula), (beats * _TABLED + offense) * _TABLED + defense)
    return jnp.where(is_tabled, tabled, _by_formula(jnp, *formula, beats, offense, defense))


@cache
def _damage_table(name: str, weakness: float, least: float) -> np.ndarray:
    """The damage for the flattened `[beats, offense, defense]`, computed in float64."""
    beats, offense, defense = np.indices((2, _TABLED, _TABLED))
    return _by_formula(np, name, weakness, least, beats, offense, defense).ravel().astype(np.uint16)


def _by_formula(
    xp: ModuleType, name: str, weakness: float, least: float, beats: Ints, offense: Ints, defense: Ints
) -> Any:
    """The damage by the formula of that `name`, where `xp` is `numpy` or `jax.numpy`."""
    multiplier = xp.where(beats, weakness, 1.0)
    if name == "ratio":
        share = 15 / (15 + defense) if xp is np else float_quotient(15, 15 + defense)
        damage = multiplier * (offense * share)
    else:
        damage = xp.maximum(multiplier * offense - defense, offense * least)
    return xp.maximum(damage, 0).astype(np.int32)


def _gear(items: Items, flags: jax.Array, style: jax.Array, numbers: NMMOParams) -> tuple[Items, Any]:
    return items, [flags * each for each in inventory.attack_and_defense(items, style, numbers)]


def _fire(items: Items, attacked: jax.Array, style: jax.Array, numbers: NMMOParams) -> tuple[Items, Deed]:
    """Spend one piece of the equipped ammunition on each attack in its style."""
    fired = attacked & items.equipped & (items.type == Item.WHETSTONE + style)
    fired = materialize(fired & (inventory.strength(items.type, items.level, numbers) > 0))
    items = items._replace(quantity=items.quantity - fired)
    kind, level, left = (
        jnp.where(fired, each, 0).sum(axis=0, dtype=jnp.int32)
        for each in (items.type, items.level, items.quantity)
    )
    shot = Deed(fired.any(axis=0), kind, level, left, gold=None, other=None)
    return inventory.without(items, fired & (items.quantity == 0)), shot
