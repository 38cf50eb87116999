import numpy as np


def assert_frames_agree(ours, theirs):
    """The original's heads are anti-aliased sprites, and ours are flat shapes. A head one pixel off fails."""
    assert ours.shape == theirs.shape
    assert ours.dtype == theirs.dtype
    difference = np.abs(ours.astype(int) - theirs)
    assert np.mean(difference > 32) < 0.003
    assert difference.mean() < 0.3
