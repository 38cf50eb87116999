"""Points and upright rectangles in the plane."""

import builtins
import math
import operator
import random
from collections.abc import Callable
from typing import Any, NamedTuple, Self


class _XY(NamedTuple):
    x: Any
    y: Any


class Point(_XY):
    """`(x, y)`. Arithmetic goes coordinate by coordinate, with another Point or with a number."""

    __slots__ = ()

    @classmethod
    def build(cls, obj: Any) -> Self:
        """From anything that has an `x` and a `y`, such as a row of `feature_units`."""
        return cls(obj.x, obj.y)

    @classmethod
    def unit_rand(cls) -> Self:
        """A random point of the unit square."""
        return cls(random.random(), random.random())

    def assign_to(self, obj: Any) -> None:
        """Set the `x` and `y` of `obj`."""
        obj.x, obj.y = self

    def dist(self, other: Any) -> float:
        """The distance to `other`."""
        return math.sqrt(self.dist_sq(other))

    def dist_sq(self, other: Any) -> float:
        """The square of the distance to `other`."""
        return sum(offset**2 for offset in self - Point.build(other))

    def len(self) -> float:
        """The distance from the origin."""
        return self.dist(origin)

    def round(self) -> "Point":
        """The nearest whole point."""
        return self._each(builtins.round)

    def floor(self) -> "Point":
        """Rounded down."""
        return self._each(math.floor)

    def ceil(self) -> "Point":
        """Rounded up."""
        return self._each(math.ceil)

    def abs(self) -> "Point":
        """Without signs."""
        return self._each(builtins.abs)

    def min_dim(self) -> Any:
        """The lesser coordinate."""
        return min(self)

    def max_dim(self) -> Any:
        """The greater coordinate."""
        return max(self)

    def transpose(self) -> "Point":
        """`(y, x)`."""
        return Point(*reversed(self))

    def scale(self, target_len: float) -> "Point":
        """In the same direction, at that distance from the origin."""
        return self * (target_len / self.len())

    def scale_max_size(self, max_size: "Point") -> "Point":
        """The largest size of these proportions that fits into `max_size`."""
        return self * min(max_size / self)

    def scale_min_size(self, min_size: "Point") -> "Point":
        """The smallest size of these proportions that covers `min_size`."""
        return self * max(min_size / self)

    def rotate_rad(self, angle: float) -> "Point":
        """Turned about the origin, from x towards y."""
        return self * math.cos(angle) + Point(-self.y, self.x) * math.sin(angle)

    def rotate_deg(self, angle: float) -> "Point":
        """As `rotate_rad`, in degrees."""
        return self.rotate_rad(math.radians(angle))

    def rotate_rand(self, angle: float = 180) -> "Point":
        """Turned at random, by at most so many degrees either way."""
        return self.rotate_deg(random.uniform(-angle, angle))

    def contained_circle(self, pt: "Point", radius: float) -> bool:
        """Whether it lies inside the circle round `pt`."""
        return self.dist(pt) < radius

    def bound(self, p1: "Point", p2: "Point | None" = None) -> "Point":
        """The nearest point of the rectangle with those corners. The second is by default the origin."""
        box = Rect(p1, p2)
        return self._with(max, box.tl)._with(min, box.br)

    def __str__(self) -> str:
        return _listed(self)

    def __neg__(self) -> "Point":
        return self._each(operator.neg)

    def __add__(self, other: Any) -> "Point":
        return self._with(operator.add, other)

    def __sub__(self, other: Any) -> "Point":
        return self._with(operator.sub, other)

    def __mul__(self, other: Any) -> "Point":
        return self._with(operator.mul, other)

    def __truediv__(self, other: Any) -> "Point":
        return self._with(operator.truediv, other)

    def __floordiv__(self, other: Any) -> "Point":
        return self._with(operator.floordiv, other)._each(int)

    def _each(self, function: Callable[[Any], Any]) -> "Point":
        return Point(*map(function, self))

    def _with(self, function: Callable[[Any, Any], Any], other: Any) -> "Point":
        return Point(*map(function, self, other if isinstance(other, Point) else (other, other)))


origin = Point(0, 0)


class _Sides(NamedTuple):
    t: Any
    l: Any  # noqa: E741
    b: Any
    r: Any


class Rect(_Sides):
    """From its top, left, bottom and right; or from two opposite corners; or from one and the origin."""

    __slots__ = ()

    def __new__(cls, *args: Any) -> Self:
        if len(args) == 4:
            first, second = Point(args[1], args[0]), Point(args[3], args[2])
        elif len(args) in (1, 2) and all(each is None or isinstance(each, Point) for each in args):
            first, second = args[0], origin if len(args) == 1 or args[1] is None else args[1]
        else:
            raise TypeError(f"A Rect takes one or two Points, or four numbers, not {args!r}")
        (left, right), (top, bottom) = map(sorted, zip(first, second, strict=True))
        return super().__new__(cls, top, left, bottom, right)

    top, left, bottom, right = (property(operator.itemgetter(side)) for side in range(4))

    tl = property(lambda self: Point(self.l, self.t))
    tr = property(lambda self: Point(self.r, self.t))
    bl = property(lambda self: Point(self.l, self.b))
    br = property(lambda self: Point(self.r, self.b))
    center = property(lambda self: (self.tl + self.br) / 2)
    size = diagonal = property(lambda self: self.br - self.tl)
    width = property(lambda self: self.size.x)
    height = property(lambda self: self.size.y)
    area = property(lambda self: self.width * self.height)

    def round(self) -> "Rect":
        """With each side at the nearest whole number."""
        return Rect(*map(builtins.round, self))

    def floor(self) -> "Rect":
        """With each side rounded down."""
        return Rect(*map(math.floor, self))

    def ceil(self) -> "Rect":
        """With each side rounded up."""
        return Rect(*map(math.ceil, self))

    def contains_point(self, pt: Point) -> bool:
        """Whether `pt` lies inside, and not on a side."""
        return self.contains_circle(pt, 0)

    def contains_circle(self, pt: Point, radius: float) -> bool:
        """Whether all of the circle round `pt` does."""
        return min(*(pt - self.tl), *(self.br - pt)) > radius

    def intersects_circle(self, pt: Point, radius: float) -> bool:
        """Whether the two have a point in common."""
        return pt.dist_sq(pt.bound(self.tl, self.br)) <= radius**2

    def __str__(self) -> str:
        return _listed(self)


def _listed(numbers: tuple[Any, ...]) -> str:
    form = "d" if all(isinstance(number, int) for number in numbers) else ".6f"
    return ",".join(format(number, form) for number in numbers)
