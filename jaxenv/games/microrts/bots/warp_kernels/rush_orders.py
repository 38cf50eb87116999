"""The loop over a rush's units of `bots/rush_orders.py`, which explains it, for one Warp thread."""

import warp as wp

from jaxenv.games.microrts.bots.rush_plans import Plan, Task
from jaxenv.games.microrts.bots.scene import LONG_WAIT
from jaxenv.games.microrts.bots.search import NO_STEP
from jaxenv.games.microrts.bots.warp_kernels.board import (
    GRANTED,
    OPEN,
    TAKEN,
    WISHED,
    action_of,
    direction_of,
    is_on,
    is_within,
    load_of,
    owner_of,
    point_of,
    product_of,
    step_of,
    type_of,
)
from jaxenv.games.microrts.bots.warp_kernels.search import first_step
from jaxenv.games.microrts.config.units import MAX_RANGE, ActionType, UnitType
from jaxenv.games.microrts.state import words

# The columns of a plan.
_TASK, _RANK, _TARGET, _BASE = map(Plan._fields.index, ("task", "rank", "target", "base"))
_WAITING = int(words.TICKS_LEFT.put(LONG_WAIT) | words.POSITION.put(words.POSITION.most))
_FAR = 999


@wp.struct
class _Scene:
    """One slot's arrays, as in `scene.Scene`."""

    player: int
    units: wp.array2d[wp.uint32]  # [H, W]
    age: wp.array2d[wp.int32]  # [H, W]
    unseen: wp.array2d[wp.bool]  # [H, W] under fog, and otherwise one cell that is false
    plans: wp.array2d[wp.int32]  # [cell, 5]
    claims: wp.array2d[wp.int32]  # [H, W]; TAKEN, OPEN, WISHED or GRANTED


@wp.struct
class _Wish:
    action: int  # an ActionType; WAIT means that the unit has no wish
    parameter: int
    product: int


@wp.func
def _goes_before(scene: _Scene, cell: int, other: int) -> bool:
    rank, other_rank = scene.plans[cell, _RANK], scene.plans[other, _RANK]
    if rank != other_rank:
        return rank < other_rank
    width = scene.age.shape[1]
    return scene.age[cell // width, cell % width] < scene.age[other // width, other % width]


@wp.func
def _unit_aged(scene: _Scene, age: int) -> wp.vec2i:
    for y in range(scene.units.shape[0]):
        for x in range(scene.units.shape[1]):
            if scene.age[y, x] == age and type_of(scene.units[y, x]) >= 0:
                return wp.vec2i(x, y)
    return wp.vec2i(-1, 0)


@wp.func
def _nearest_unseen(scene: _Scene, here: wp.vec2i) -> wp.vec2i:
    """Its x is -1 if every cell is seen."""
    nearest = wp.vec2i(-1, 0)
    for y in range(scene.unseen.shape[0]):
        for x in range(scene.unseen.shape[1]):
            offset, best = wp.vec2i(x, y) - here, nearest - here
            if scene.unseen[y, x] and (nearest.x < 0 or wp.dot(offset, offset) < wp.dot(best, best)):
                nearest = wp.vec2i(x, y)
    return nearest


@wp.func
def _best_door(scene: _Scene, here: wp.vec2i, for_worker: bool) -> int:
    """The direction of the free neighbour that is nearest to a pile, or for a soldier to an enemy; or -1."""
    distances = wp.vec4i(_FAR)
    for y in range(scene.units.shape[0]):
        for x in range(scene.units.shape[1]):
            unit = scene.units[y, x]
            if wp.where(for_worker, type_of(unit) == UnitType.RESOURCE, owner_of(unit) == 1 - scene.player):
                for direction in range(4):
                    offset = wp.vec2i(x, y) - here - step_of(direction)
                    distances[direction] = wp.min(distances[direction], wp.abs(offset.x) + wp.abs(offset.y))
    best = wp.int32(-1)
    for direction in range(4):
        door = here + step_of(direction)
        is_free = is_on(scene.claims, door) and scene.claims[door.y, door.x] != TAKEN
        if is_free and (best < 0 or distances[direction] < distances[best]):
            best = direction
    return best


@wp.func
def _wish(
    scene: _Scene, links: wp.array2d[wp.int32], attack_range: wp.array[wp.int32], army: int, cell: int
) -> _Wish:
    width = scene.units.shape[1]
    here = point_of(cell, width)
    unit = scene.units[here.y, here.x]
    task, target = scene.plans[cell, _TASK], scene.plans[cell, _TARGET]
    if task == Task.TRAIN:
        is_base = type_of(unit) == UnitType.BASE
        door = _best_door(scene, here, is_base)
        product = wp.where(is_base, UnitType.WORKER, army)
        return _Wish(wp.where(door >= 0, ActionType.PRODUCE, ActionType.WAIT), door, product)

    # As in the original, a goal that does not exist is the point (-1, 0).
    goal = wp.vec2i(-1, 0)
    reach = 1
    at_goal = ActionType.PRODUCE
    if task == Task.ATTACK:
        goal = _unit_aged(scene, target)
        reach = attack_range[type_of(unit)]
        at_goal = ActionType.ATTACK
    elif task == Task.GATHER:
        loaded = load_of(unit) > 0
        goal = _unit_aged(scene, wp.where(loaded, scene.plans[cell, _BASE], target))
        at_goal = wp.where(loaded, ActionType.RETURN, ActionType.HARVEST)
    elif task == Task.SCOUT:
        goal = _nearest_unseen(scene, here)
        reach = 0
        if goal.x < 0:
            return _Wish(ActionType.WAIT, 0, 0)
    elif target >= 0:
        goal = point_of(target, width)

    offset = goal - here
    if not is_within(offset, reach):
        step = first_step(scene.claims, links, here, goal, reach)
        return _Wish(wp.where(step == NO_STEP, ActionType.WAIT, ActionType.MOVE), step, 0)
    if task == Task.ATTACK:
        return _Wish(at_goal, (offset.y + MAX_RANGE) * (2 * MAX_RANGE + 1) + offset.x + MAX_RANGE, 0)
    building = wp.where(task == Task.BUILD_BARRACKS, UnitType.BARRACKS, UnitType.BASE)
    return _Wish(at_goal, wp.where(offset.x == 0, 1 + offset.y, 2 - offset.x), building)


@wp.func
def _order(wish: _Wish, position: int) -> wp.uint32:
    """As `orders.make_order`, for an action other than a wait."""
    order = 1 << wp.static(words.TICKS_LEFT.shift) | position << wp.static(words.POSITION.shift)
    order |= wish.action << wp.static(words.ACTION.shift) | wish.parameter << wp.static(words.TARGET.shift)
    if wish.action == ActionType.PRODUCE:
        order |= wish.product << wp.static(words.PRODUCT.shift)
    return wp.uint32(order)


@wp.kernel(enable_backward=False)
def serve_units(
    player: wp.array[wp.int32],
    stock: wp.array[wp.int32],
    army: wp.array[wp.int32],
    cost: wp.array2d[wp.int32],
    attack_range: wp.array2d[wp.int32],
    units: wp.array3d[wp.uint32],
    orders: wp.array3d[wp.uint32],
    age: wp.array3d[wp.int32],
    unseen: wp.array3d[wp.bool],
    plans: wp.array3d[wp.int32],
    new_orders: wp.array3d[wp.uint32],
    claims: wp.array3d[wp.int32],
    links: wp.array3d[wp.int32],
    queue: wp.array2d[wp.int32],
) -> None:
    """Every array has a leading slot axis. It writes `new_orders`, and the arrays after that are scratch."""
    slot = wp.tid()
    scene = _Scene(player[slot], units[slot], age[slot], unseen[slot], plans[slot], claims[slot])
    height, width = units.shape[1], units.shape[2]
    for y in range(height):
        for x in range(width):
            claims[slot, y, x] = wp.where(units[slot, y, x] == wp.uint32(0), OPEN, TAKEN)
            new_orders[slot, y, x] = wp.uint32(0)

    # Running orders hold their cells and their funds. Idle units wait, and those with a plan join the queue.
    committed = wp.int32(0)
    queued = wp.int32(0)
    for y in range(height):
        for x in range(width):
            order = orders[slot, y, x]
            is_own = owner_of(units[slot, y, x]) == scene.player
            if action_of(order) == ActionType.MOVE or action_of(order) == ActionType.PRODUCE:
                claimed = wp.vec2i(x, y) + step_of(direction_of(order))
                if is_on(scene.claims, claimed):
                    claims[slot, claimed.y, claimed.x] = TAKEN
            if is_own and action_of(order) == ActionType.PRODUCE:
                committed += cost[slot, product_of(order)]
            if is_own and order == wp.uint32(0):
                new_orders[slot, y, x] = wp.uint32(_WAITING)
                cell = y * width + x
                if plans[slot, cell, _TASK] > Task.NONE:
                    place = wp.int32(queued)
                    while place > 0 and _goes_before(scene, cell, queue[slot, place - 1]):
                        queue[slot, place] = queue[slot, place - 1]
                        place -= 1
                    queue[slot, place] = cell
                    queued += 1

    spent = wp.int32(committed)
    length = wp.int32(0)
    for turn in range(queued):
        here = point_of(queue[slot, turn], width)
        wish = _wish(scene, links[slot], attack_range[slot], army[slot], queue[slot, turn])
        if wish.action == ActionType.WAIT:
            continue
        produces = wish.action == ActionType.PRODUCE
        price = wp.where(produces, cost[slot, wish.product], 0)
        there = here + step_of(wish.parameter & 3)
        has_destination = (produces or wish.action == ActionType.MOVE) and is_on(scene.claims, there)

        if has_destination and claims[slot, there.y, there.x] == TAKEN:
            continue
        if produces and committed > 0 and committed + price > stock[slot]:
            continue
        if has_destination and claims[slot, there.y, there.x] == GRANTED:
            continue
        is_affordable = not produces or spent + price <= stock[slot]
        if has_destination:
            claims[slot, there.y, there.x] = wp.where(is_affordable, GRANTED, WISHED)
        if is_affordable:
            new_orders[slot, here.y, here.x] = _order(wish, length)
            spent += price
            length += 1
