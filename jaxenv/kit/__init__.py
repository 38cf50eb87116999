"""What makes a game fast and its errors clear. The built-in games are written with these names."""

from jaxenv.kit import trees
from jaxenv.kit.code_paths import code_path, on_accelerator
from jaxenv.kit.compiled import CodeOwner, jit_with_env
from jaxenv.kit.dice import Dice
from jaxenv.kit.errors import (
    first_problem,
    one_or_more,
    require_bool,
    require_choice,
    require_int,
    require_number,
    unknown,
)
from jaxenv.kit.files import atomic_write, folder_contents, sync_folder, user_path
from jaxenv.kit.grids import (
    CellList,
    larger_magnitude,
    materialize,
    materialize_on_cpu,
    nth_set_bit,
    put,
    reduce_together,
    take,
)
from jaxenv.kit.numbers import checked_like, is_traced
from jaxenv.kit.options import params_or_default, set_options
from jaxenv.kit.pictures import GRAY_WEIGHTS, checked_pixels, draws, nearest_pixels
from jaxenv.kit.slots import (
    across_slots,
    any_slot,
    chunk_for,
    fold_flagged,
    rarely,
    repeat_while,
    update_cheaply,
    update_slots,
    varying_like,
)

__all__ = [
    "GRAY_WEIGHTS",
    "CellList",
    "CodeOwner",
    "Dice",
    "across_slots",
    "any_slot",
    "atomic_write",
    "checked_like",
    "checked_pixels",
    "chunk_for",
    "code_path",
    "draws",
    "first_problem",
    "fold_flagged",
    "folder_contents",
    "is_traced",
    "jit_with_env",
    "larger_magnitude",
    "materialize",
    "materialize_on_cpu",
    "nearest_pixels",
    "nth_set_bit",
    "on_accelerator",
    "one_or_more",
    "params_or_default",
    "put",
    "rarely",
    "reduce_together",
    "repeat_while",
    "require_bool",
    "require_choice",
    "require_int",
    "require_number",
    "set_options",
    "sync_folder",
    "take",
    "trees",
    "unknown",
    "update_cheaply",
    "update_slots",
    "user_path",
    "varying_like",
]
