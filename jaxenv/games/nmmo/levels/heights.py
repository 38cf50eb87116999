"""The original's height fields: layers of simplex noise, blended by a second noise and by the ring."""

import math

import numpy as np

from jaxenv.games.nmmo.state.geometry import rings_from_centre

# Ken Perlin's permutation, from his reference implementation of improved noise.
_PERMUTATION = np.frombuffer(
    bytes.fromhex(
        "97a0895b5a0f830dc95f6035c2e907e18c24671e458e086325f0150a17be0694f778ea4b001ac53e5efcdbcb75230b20"
        "39b12158ed953857ae147d88aba844af4aa547868b301ba64d929ee7536fe57a3cd385e6dc695c29372ef528f4668f36"
        "41193fa101d85049d14c84bbd05912a9c8c4878274bc9f56a4646dc6adba034034d9e2fa7c7b05ca2693767eff5255d4"
        "cfce3be32f103a11b6bd1c2adfb7aad577f898022c9aa346dd99659ba72bac09811627fd13626c6e4f71e0e8b2b97068"
        "daf661e4fb22f2c1eed2900cbfb3a2f1513391ebf90eef6b31c0d61fb5c76a9db854ccb07379322d7f0496fe8aeccd5d"
        "de72431d1848f38d80c34e42d73d9cb4"
    ),
    np.uint8,
).astype(np.int32)
_GRADIENTS = np.array([[1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0, 0], [1, 1, -1, -1, 0, 0, 0, 0, 1, -1, 1, -1]])
_SKEW, _UNSKEW = (math.sqrt(3) - 1) / 2, (3 - math.sqrt(3)) / 6
_TILES_FOR_EACH_LAYER = 8


def height_field(center: int, border: int, seed: int, blend: float, noise_id: int = 0) -> np.ndarray:
    """The heights of a map as `float16[row, col]`, from 0 to 1.

    Args:
      center: The option `map_center`.
      border: The option `map_border`.
      seed: The place in the noise. The original gives its map `m` the seed `m + 1`.
      blend: The width of the bell curve that weights the layers. A small one picks one layer for each tile.
      noise_id: 0 for the original's noise, and any other number for an independent one.
    """
    permutation = np.random.default_rng(noise_id).permutation(_PERMUTATION) if noise_id else _PERMUTATION
    size = center + 2 * border
    layers = center // _TILES_FOR_EACH_LAYER
    rows, cols = np.indices((size, size))

    def noise(layer: int, frequency: float) -> np.ndarray:
        return _simplex(seed * size + frequency * cols, layer * size + frequency * rows, permutation)

    # A second noise selects the layer near the centre, and the ring does so towards the edge.
    coarsest = max(int(math.log2(center)) - 2, 2)
    field = np.sum(
        [2.0**-index * noise(index, 2.0 ** (index - coarsest)) for index in range(coarsest - 1)], 0
    )
    selector = (layers * (field - field.min()) / np.ptp(field) - 1e-12).astype(int)
    ring = rings_from_centre(size)
    outward = np.minimum(ring, center // 2 - 2) / (center // 2 - 2)
    band = layers - 1 - np.minimum(layers - 1, (center // 2 - ring) * 2 * layers // center)
    exponents = np.linspace(-1, 1, 2 * layers - 1) ** 2 / (2 * blend**2)
    weights = np.exp(exponents.min() - exponents)

    total = np.zeros((size, size))
    moments = np.zeros(2)  # the sums of the layers' means and mean squares
    for layer, frequency in enumerate(np.logspace(-3, min(-3, 4 - math.log2(center)), layers, base=2)):
        values = noise(layer, frequency)
        by_ring = np.where(ring > center // 2, 0, band + layer)
        by_selector = selector - 1 + layer
        place = outward * by_ring + (1 - outward) * by_selector
        total += weights[place.astype(int)] ** 2 * values
        moments += values.mean(), np.square(values).mean()
    spread = math.sqrt(moments[1] / layers - (moments[0] / layers) ** 2)
    return (0.5 + np.clip(total * spread / total.std(), -1, 1) / 2).astype(np.float16)


def _simplex(x: np.ndarray, y: np.ndarray, permutation: np.ndarray) -> np.ndarray:
    """Two-dimensional simplex noise, from about -1 to 1."""
    skew = (x + y) * _SKEW
    i, j = np.floor(x + skew).astype(int), np.floor(y + skew).astype(int)
    unskew = (i + j) * _UNSKEW
    x, y = x - (i - unskew), y - (j - unskew)
    is_lower = (x > y).astype(int)
    total = np.zeros_like(x)
    for corner, (di, dj) in enumerate([(0, 0), (is_lower, 1 - is_lower), (1, 1)]):
        dx, dy = x - di + corner * _UNSKEW, y - dj + corner * _UNSKEW
        hashed_row = permutation[(j + dj) % len(permutation)]
        gradient = permutation[(i + di + hashed_row) % len(permutation)] % _GRADIENTS.shape[1]
        falloff = np.square(np.square(np.maximum(0.5 - dx * dx - dy * dy, 0)))
        total += falloff * (_GRADIENTS[0, gradient] * dx + _GRADIENTS[1, gradient] * dy)
    return 70 * total
