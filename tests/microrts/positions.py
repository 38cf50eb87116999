"""Hand-built positions, all played on an 8x8 board so that they share one compiled step."""

import jax
import numpy as np

import jaxenv
from jaxenv.games.microrts import ActionType, InnerAction, Level, Unit, UnitType, make_order
from tests.helpers import KEY

UP, RIGHT, DOWN, LEFT = range(4)
RESOURCE, BASE, BARRACKS, WORKER, LIGHT, HEAVY, RANGED = UnitType
LETTERS = dict(zip("$bkwlhr", UnitType, strict=True))


def move(direction):
    return (ActionType.MOVE, direction, 0, 0, 0, 0, 0)


def harvest(direction):
    return (ActionType.HARVEST, 0, direction, 0, 0, 0, 0)


def deliver(direction):
    return (ActionType.RETURN, 0, 0, direction, 0, 0, 0)


def produce(direction, product):
    return (ActionType.PRODUCE, 0, 0, 0, direction, product, 0)


def attack(dx, dy):
    return (ActionType.ATTACK, 0, 0, 0, 0, 0, (dy + 3) * 7 + dx + 3)


def level_of(picture, stock=(5, 5), pile=5, load=0, hp=None):
    """Rows are split by "/". Lower case is player 0 and upper case player 1; `#` is a wall and `$` a pile.

    b Base, k Barracks, w Worker, l Light, h Heavy, r Ranged.
    """
    rows = picture.split("/")
    units = []
    for y, row in enumerate(rows):
        for x, letter in enumerate(row):
            if letter == "$":
                units.append(Unit(RESOURCE, x, y, resources=pile))
            elif letter.isalpha():
                carried = load * (letter in "wW")
                units.append(
                    Unit(
                        LETTERS[letter.lower()], x, y, int(letter.isupper()), carried, (hp or {}).get((x, y))
                    )
                )
    walls = [[letter == "#" for letter in row] for row in rows]
    return Level.build(len(rows[0]), len(rows), units, walls=walls, stock=stock)


class Game:
    def __init__(self, picture, stock=(5, 5), pile=5, load=0, hp=None, cancel=False, key=KEY, **options):
        self.env = jaxenv.make("microrts", map="basesWorkers8x8", **options)
        self.params, self.key = self.env.params.replace(cancel_contested=cancel), key
        level = level_of(picture, stock, pile, load, hp).padded(8, 8)
        self.state, self.ts = jax.device_get(self.env.reset(key, level=level, params=self.params))

    def step(self, action):
        self.key = jax.random.fold_in(self.key, 1)
        self.state, self.ts = jax.device_get(self.env.step(self.key, self.state, action, params=self.params))
        return self

    def order(self, orders):
        """One tick, with grid actions by (x, y)."""
        action = np.zeros((2, 8, 8, 7), np.int32)
        for (x, y), components in orders.items():
            action[self.state.owner[y, x], y, x] = components
        return self.step(action)

    def order_list(self, orders):
        """One tick in which both players are scripted. `orders` are `make_order`'s arguments by (x, y)."""
        planes = np.zeros((2, 8, 8), np.uint32)
        for position, ((x, y), arguments) in enumerate(orders.items()):
            planes[self.state.owner[y, x], y, x] = make_order(*arguments, position=position)
        return self.step(InnerAction(planes, np.ones(2, bool)))

    def until(self, tick):
        while self.state.time < tick and not self.ts.done.all():
            self.order({})
        return self

    def running(self, x, y):
        """The unit's action type, and the tick on which it ends; None if it is idle."""
        left = self.state.ticks_left[y, x]
        return (self.state.action_type[y, x], self.state.time + left) if left else None

    @property
    def picture(self):
        width, height = self.state.size
        letters = np.array([*"$bkwlhr."])[self.state.unit_type]
        letters = np.where(
            self.state.walls, "#", np.where(self.state.owner == 1, np.char.upper(letters), letters)
        )
        return "/".join("".join(row[:width]) for row in letters[:height])

    @property
    def earned(self):
        return self.ts.info["raw_rewards"].tolist()
