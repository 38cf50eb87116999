"""What fuzzing starts from, and what it has found."""

import pytest

from tests.stress.readers import READERS

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", READERS)
def test_a_good_file_is_read_and_a_damaged_one_refused(name, tmp_path):
    read, (good, *_) = READERS[name]
    read(tmp_path, good)
    with pytest.raises(ValueError, match=r"\w"):
        read(tmp_path, good[: len(good) // 2] + b"\xff[")
