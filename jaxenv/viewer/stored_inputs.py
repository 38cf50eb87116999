"""A replay's level, parameters and actions, read by field name into the game as it is today."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxenv.core.environment import Environment
from jaxenv.core.params import Params
from jaxenv.kit import trees
from jaxenv.viewer.simulation import Sparse, action_shapes, with_one_level
from jaxenv.viewer.tracks import fits, named_leaves


@dataclass(frozen=True)
class StoredInputs:
    """The arrays of a file, and the game that is to take them."""

    env: Environment
    """The game, as it is today."""

    arrays: Mapping[str, np.ndarray]
    """The file's arrays, by name."""

    game_may_differ: bool
    """Whether an array that is missing or has another shape means that the game has changed, and not damage.
    """

    def exactly(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """The array `name`, whose `shape` and `dtype` no change of the game affects."""
        array = self.arrays.get(name)
        if array is None or array.shape != shape or array.dtype != dtype:
            raise self._damage(name, shape, dtype)
        return array

    def params(self) -> tuple[Params, tuple[str, ...]]:
        """The parameters with their one level, and the names of any stored ones that others stand in for."""
        template = jax.eval_shape(with_one_level, self.env.params)
        shapes = named_leaves("params", template)
        stored = {name: array for name, array in self.arrays.items() if name.startswith("params")}
        read = {name for name in shapes.keys() & stored.keys() if fits(stored[name], shapes[name])}
        defaults = named_leaves("params", _declared_defaults(template))
        leaves = [
            stored[name].astype(shape.dtype) if name in read else self._stand_in(name, shape, defaults)
            for name, shape in shapes.items()
        ]
        params = trees.strongly_typed(jax.tree.unflatten(jax.tree.structure(template), leaves))
        has_stand_ins = read != shapes.keys()
        unread = tuple(sorted(stored.keys() - read)) if has_stand_ins else ()
        return params, unread

    def actions(self, has_inner_actions: bool, steps: int) -> tuple[Sparse, ...]:
        """One for each leaf of today's action. A leaf that the game did not have then is all zeros."""
        leaves = []
        for name, shape in named_leaves("action", action_shapes(self.env, has_inner_actions)).items():
            try:
                leaves.append(self._action_leaf(name, shape, steps))
            except ValueError:
                if not self.game_may_differ:
                    raise
                leaves.append(Sparse(np.zeros(0, np.int64), np.zeros(0, shape.dtype)))
        return tuple(leaves)

    def _stand_in(self, name: str, shape: jax.ShapeDtypeStruct, defaults: Mapping[str, Any]) -> Any:
        """A value for a parameter that the file lacks, or holds in another form."""
        is_new = name not in self.arrays
        if is_new and name in defaults:
            return np.full(shape.shape, defaults[name], shape.dtype)
        follows_from_options = not name.startswith("params.levels")
        if self.game_may_differ or (is_new and follows_from_options):
            return self._todays_params[name]
        raise self._damage(name, shape.shape, shape.dtype)

    @cached_property
    def _todays_params(self) -> dict[str, Any]:
        return named_leaves("params", with_one_level(self.env.params))

    def _action_leaf(self, name: str, shape: jax.ShapeDtypeStruct, steps: int) -> Sparse:
        length = (np.size(self.arrays.get(f"{name}/gaps", ())),)
        gaps = self.exactly(f"{name}/gaps", length, np.int64)
        limit = steps * shape.size
        has_bad_gap = ((gaps < 0) | (gaps >= limit)).any()
        last_place = gaps.sum(dtype=float)  # an integer sum could wrap round
        if has_bad_gap or last_place >= limit:
            raise ValueError(f"the replay is damaged: {name} does not fit its {steps} steps")
        values = self.arrays.get(f"{name}/values")
        if values is None or not fits(values, jax.ShapeDtypeStruct(length, shape.dtype)):
            raise self._damage(f"{name}/values", length, shape.dtype)
        return Sparse(np.cumsum(gaps), values.astype(shape.dtype))

    def _damage(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> ValueError:
        if name not in self.arrays:
            return ValueError(f"the replay is damaged: it has no {name!r}")
        found = f"{self.arrays[name].dtype}{list(self.arrays[name].shape)}"
        return ValueError(f"the replay is damaged: {name} is {found}, not {np.dtype(dtype)}{list(shape)}")


def _declared_defaults(tree: Any) -> Any:
    """`tree` with each leaf replaced by the default that its class gives that field, or else by None."""

    def default_at(path: tuple[Any, ...], _: Any) -> Any:
        owner = tree
        for key in path[:-1]:
            owner = _child(owner, key)
        return _defaults_of(owner).get(getattr(path[-1], "name", ""))

    return jax.tree.map_with_path(default_at, tree)


def _child(node: Any, key: Any) -> Any:
    children = jax.tree.leaves_with_path(node, is_leaf=lambda each: each is not node)
    return dict(children)[(key,)]


def _defaults_of(node: Any) -> dict[str, Any]:
    """Of a dataclass or a named tuple. Other containers have none."""
    if not dataclasses.is_dataclass(node):
        return getattr(node, "_field_defaults", {})
    fields = dataclasses.fields(node)
    return {field.name: field.default for field in fields if field.default is not dataclasses.MISSING}
