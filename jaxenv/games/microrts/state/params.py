"""The numbers that users tune."""

from typing import ClassVar

import jax

from jaxenv import Params


class MicroRTSParams(Params):
    """The numbers of microRTS that can change without compiling anything."""

    reward_weight: jax.Array
    """`float32[6]`. The weight of each raw reward, in the order of `REWARD_NAMES`."""

    cancel_contested: jax.Array
    """`bool[]`. Whether a cell that both players order on one tick cancels both orders, or else goes to
    player 0. It is read when an episode starts."""

    limits: ClassVar = {"reward_weight": (-1e9, 1e9)}
