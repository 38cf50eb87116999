"""The line on the ball, whose edges often lie exactly on a pixel."""

import jax
import numpy as np
import pytest
from jax import lax

from jaxenv.games.pistonball.render import _mark

ANGLES = np.linspace(0, 2 * np.pi, 1000)[:, None]
END_X, END_Y = np.float32(np.floor(39 * np.stack([np.cos(ANGLES), np.sin(ANGLES)])))
COLUMNS, ROWS = np.arange(-41, 42, dtype=np.float32), np.arange(-41, 42)[:, None, None]


@pytest.mark.parametrize("error", [0, -3e-7, 3e-7])
def test_its_pixels_are_exact_even_if_a_device_divides_roughly(error, monkeypatch):
    exact_division = lax.div
    monkeypatch.setattr("jax._src.lax.lax.div", lambda a, b: exact_division(a, b) * np.float32(1 + error))
    with jax.disable_jit():
        assert (jax.numpy.ones(()) / 1 != 1) == bool(error)
        top, bottom = map(np.asarray, _mark(COLUMNS, jax.numpy.asarray(END_X), jax.numpy.asarray(END_Y)))

    # In whole numbers: a pixel is within 1.5 of the line, across the axis that it runs along less.
    off_line = 2 * (ROWS * abs(END_X) - COLUMNS * np.where(END_X < 0, -END_Y, END_Y))
    width = 3 * np.maximum(abs(END_X), abs(END_Y))
    is_steep = abs(END_Y) >= abs(END_X)
    along, end = np.where(is_steep, ROWS, COLUMNS), np.where(is_steep, END_Y, END_X)
    is_within = (np.minimum(end, 0) <= along) & (along <= np.maximum(end, 0))
    drawn = (top <= ROWS) & (bottom >= ROWS)
    np.testing.assert_array_equal(drawn, (-width < off_line) & (off_line <= width) & is_within)
