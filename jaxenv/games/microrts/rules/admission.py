"""The first half of a tick: giving idle units their orders.

Orders are admitted in sequence, player 0's by ascending cell and then player 1's, because each takes a cell
or funds from those after it. Only idle units are visited, a chunk at a time.
"""

from functools import partial, reduce
from operator import or_
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxenv.games.microrts.config.units import REWARD_NAMES, ActionType, UnitTable
from jaxenv.games.microrts.rules import rewards
from jaxenv.games.microrts.rules.clashes import cancel_clashes
from jaxenv.games.microrts.rules.orders import InnerAction, cost_of, is_legal, read_grid_orders
from jaxenv.games.microrts.state import words
from jaxenv.games.microrts.state.game_state import MicroRTSState
from jaxenv.games.microrts.state.geometry import (
    CHUNK,
    EACH_DIRECTION,
    cell_at,
    coordinates,
    offset_of,
    read,
    read_unit,
    step_of,
)
from jaxenv.kit import CellList, materialize, on_accelerator, put, rarely, reduce_together, repeat_while, take


class Issued(NamedTuple):
    """The result of giving out a tick's orders."""

    orders: jax.Array
    """`uint32[H, W]`. The order words, both running and new."""

    earned: jax.Array
    """`int32[2, 6]`. The raw rewards of the new orders."""

    invalid: jax.Array
    """`bool[2]`. Whether some order of the player was out of range."""


class _Pass(NamedTuple):
    """The state of the loop over chunks of idle units."""

    visited: jax.Array  # int32[]; idle units so far
    issued: Issued
    spent: jax.Array  # int32[2]; committed by running and admitted orders
    shared_cell: jax.Array  # bool[]; two queued orders claim one cell


class _Requests(NamedTuple):
    """One chunk of idle units with what they were told. Every field is `[CHUNK]`."""

    player: jax.Array
    cell: jax.Array
    order: jax.Array  # as it runs if admitted, so an illegal one is a wait already; zero past the list's end
    cost: jax.Array
    target: jax.Array  # the cell that it asks for; negative and unique if none
    listed: jax.Array  # from an InnerAction's list, and so never refused
    invalid: jax.Array


class _ReadOrders(NamedTuple):
    """What an action says to one chunk of cells. The fields are `[CHUNK]`."""

    order: jax.Array
    listed: jax.Array  # from an InnerAction's list
    invalid: jax.Array  # out of range


class _Candidate(NamedTuple):
    """One request, as the scan over a chunk sees it. A set of the chunk's requests is a word of bits."""

    bit: jax.Array | np.ndarray  # uint32[]; the set of just this one
    is_player_1: jax.Array  # bool[]
    cost: jax.Array  # int32[]
    listed: jax.Array  # bool[]
    taken: jax.Array  # bool[]; an order from before this chunk has its cell
    blockers: jax.Array  # uint32[]; the earlier requests that, if admitted, take its cell


class _Ledger(NamedTuple):
    """The state of that scan."""

    admitted: jax.Array  # uint32[]; a set of requests
    spent_0: jax.Array  # int32[]; by player 0
    spent_1: jax.Array  # int32[]; by player 1


@partial(jax.jit, static_argnums=0)
@jax.named_scope("issue_orders")
def issue_orders(table: UnitTable, state: MicroRTSState, action: InnerAction | jax.Array) -> Issued:
    """Admit, validate and queue both players' orders."""
    owner = state.owner.ravel()
    orders = state.orders.ravel()
    idle = CellList.of(*((owner == player) & (orders == 0) for player in range(2)))
    costs = cost_of(table, orders)
    committed = jnp.stack(reduce_together([costs * (owner == player) for player in range(2)], 0, lax.add))
    listed_seats = action.seats if isinstance(action, InnerAction) else np.zeros(2, bool)
    cancels_both = state.cancels_both | listed_seats.any()

    def next_chunk(so_far: _Pass) -> _Pass:
        requests = materialize(_requests(table, state, action, *idle.chunk(so_far.visited, CHUNK, 2)))
        return _admit(state, cancels_both, requests, so_far)

    nothing = Issued(state.orders, jnp.zeros((2, len(REWARD_NAMES)), jnp.int32), jnp.zeros(2, bool))
    start = _Pass(jnp.int32(0), nothing, committed, jnp.bool_(False))
    end = repeat_while(
        lambda so_far: so_far.visited < idle.length, next_chunk, start, state, action, mostly_once=True
    )
    issued = end.issued
    overspent = (listed_seats & (end.spent > state.stock)).any()
    may_clash = end.shared_cell | overspent
    queue = rarely(
        may_clash,
        lambda queue, units, stock: cancel_clashes(table, units, stock, *queue),
        (issued.orders, issued.earned),
        state.units,
        state.stock,
    )
    return Issued(*queue, issued.invalid)


def _requests(
    table: UnitTable,
    state: MicroRTSState,
    action: InnerAction | jax.Array,
    player: jax.Array,
    cell: jax.Array,
    present: jax.Array,
) -> _Requests:
    """Reads and checks the orders of one chunk of cells, of which those that are `present` hold a unit."""
    order, listed, invalid = _read_orders(action, player, cell)
    order = jnp.where(present, order, np.uint32(0))
    width = state.units.shape[1]
    x, y = coordinates(cell, width)
    dx, dy = offset_of(order)
    unit = take(state.units.ravel(), cell)
    aimed_at = read_unit(state.units, x + dx, y + dy)
    legal = is_legal(table, unit, order, aimed_at, _of_player(state.stock, player))

    action_type = words.ACTION.get(order)
    ticks = table.duration(words.TYPE.get(unit), action_type, words.PRODUCT.get(order))
    ticks = jnp.where(action_type == ActionType.WAIT, words.TICKS_LEFT.get(order), ticks)
    # Admission ignores legality, so an illegal grid order still takes its cell and its cost.
    counts = legal | ~listed
    has_target = words.claims_cell(order) & counts
    as_wait = words.DIRECTION.put(words.DIRECTION.get(order)) | words.HOLDS_TARGET.put(has_target)
    running = words.TICKS_LEFT.replace(jnp.where(legal, order, as_wait), ticks) | words.FRESH.put(1)

    target_x, target_y = _wrap(x + dx, y + dy, state.size[0])
    # Rows count from -1, so that a target above the board is not negative.
    target = jnp.where(has_target, (target_y + 1) * width + target_x, -1 - np.arange(CHUNK, dtype=np.int32))
    running = jnp.where(order != 0, running, np.uint32(0))
    return _Requests(player, cell, running, cost_of(table, order) * counts, target, listed, invalid & present)


def _read_orders(action: InnerAction | jax.Array, player: jax.Array, cell: jax.Array) -> _ReadOrders:
    if not isinstance(action, InnerAction):
        order, invalid = read_grid_orders(action, player, cell)
        return _ReadOrders(order, jnp.zeros_like(invalid), invalid)
    listed = _of_player(action.seats, player)
    from_list = take(action.orders.ravel(), player * action.orders[0].size + cell)
    if action.action is None:
        return _ReadOrders(jnp.where(listed, from_list, np.uint32(0)), listed, jnp.zeros_like(listed))
    from_grid, invalid = read_grid_orders(action.action, player, cell)
    return _ReadOrders(jnp.where(listed, from_list, from_grid), listed, invalid & ~listed)


def _admit(state: MicroRTSState, cancels_both: jax.Array, requests: _Requests, so_far: _Pass) -> _Pass:
    """Queues those of a chunk's requests that get their cell and their funds."""
    player, cell, order, cost, target, listed, invalid = requests
    taken, claimed = _queued_claims(state, cancels_both, requests, so_far.issued.orders)

    # Pairs [order, earlier order] of this chunk that want one cell.
    rivals = (target[:, None] == target) & np.tri(CHUNK, k=-1, dtype=bool)
    claims = words.claims_cell(order)
    stops_opponent = claims & ~cancels_both & _sees(state, 1, cell)
    blocks = rivals & ((player[:, None] == player) | stops_opponent)
    bit = np.uint32(1) << np.arange(CHUNK, dtype=np.uint32)
    blockers, claimants = reduce_together([blocks * bit, (rivals & claims) * bit], 0, lax.bitwise_or)

    def admit_one(ledger: _Ledger, request: _Candidate) -> tuple[_Ledger, None]:
        spent = jnp.where(request.is_player_1, ledger.spent_1, ledger.spent_0)
        stock = jnp.where(request.is_player_1, state.stock[1], state.stock[0])
        blocked = (request.blockers & ledger.admitted) != 0
        # The original compares with the stock only once something is committed.
        over_budget = (spent > 0) & (spent + request.cost > stock)
        refused = request.taken | blocked | over_budget
        accepted = request.listed | ~refused
        paid = request.cost * accepted
        ledger = _Ledger(
            admitted=ledger.admitted | (request.bit * accepted),
            spent_0=ledger.spent_0 + paid * ~request.is_player_1,
            spent_1=ledger.spent_1 + paid * request.is_player_1,
        )
        return ledger, None

    start = _Ledger(jnp.zeros_like(blockers[0]), so_far.spent[0], so_far.spent[1])
    candidates = _Candidate(bit, player == 1, cost, listed, taken, blockers)
    ledger, _ = lax.scan(admit_one, start, candidates, unroll=on_accelerator())
    accepted = ((ledger.admitted & bit) != 0) & (order != 0)

    orders, earned, was_invalid = so_far.issued
    issued = Issued(
        put(orders.ravel(), cell, order, accepted).reshape(orders.shape),
        earned + rewards.tally(player, rewards.reward_index(order) * accepted),
        was_invalid | (invalid & (player == np.arange(2, dtype=np.int32)[:, None])).any(axis=1),
    )
    claimed_in_chunk = (claimants & ledger.admitted) != 0
    shared_cell = (accepted & claims & (claimed | claimed_in_chunk)).any()
    spent = jnp.stack([ledger.spent_0, ledger.spent_1])
    return _Pass(so_far.visited + CHUNK, issued, spent, so_far.shared_cell | shared_cell)


def _queued_claims(
    state: MicroRTSState, cancels_both: jax.Array, requests: _Requests, orders: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """For each request, whether a queued order makes admission refuse it, and whether one claims its cell."""
    width = orders.shape[1]
    target_x, target_y = coordinates(requests.target, width)
    dx, dy = step_of(EACH_DIRECTION)
    x, y = _wrap(target_x - dx, target_y - 1 - dy, state.size[0])
    cell = jnp.where(requests.target >= 0, cell_at(orders.shape, x, y), -1)
    # Fetched once, and not again for each field that is read below.
    rival, rival_unit = materialize((read(orders, cell), take(state.units.ravel(), cell)))
    aims_here = words.DIRECTION.get(rival) == EACH_DIRECTION
    claims = aims_here & words.claims_cell(rival)
    own = words.OWNER.get(rival_unit) == requests.player
    fresh = words.FRESH.get(rival) == 1
    is_wait = words.ACTION.get(rival) == ActionType.WAIT
    holds = aims_here & own & fresh & is_wait & (words.HOLDS_TARGET.get(rival) == 1)
    # Where contested cells cancel both, neither player knows of the other's orders of this tick.
    known = (own | ~fresh | ~cancels_both) & _sees(state, requests.player, cell)
    return reduce(or_, (claims & known) | holds), reduce(or_, claims)


def _wrap(x: jax.Array, y: jax.Array, map_width: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The original adds 1 to a cell index without a bounds check, so a row's end touches the next row."""
    rows = (x >= map_width).astype(jnp.int32) - (x < 0)
    return x - rows * map_width, y + rows


def _sees(state: MicroRTSState, player: jax.Array | int, cell: jax.Array) -> jax.Array | bool:
    return True if state.seen is None else take(state.seen.ravel(), player * state.units.size + cell)


def _of_player(pair: jax.Array, player: jax.Array) -> jax.Array:
    return jnp.where(player == 1, pair[1], pair[0])
