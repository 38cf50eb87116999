import pytest

from tests import public_names


@pytest.mark.parametrize("section", public_names.WITH_GYMNAX)
def test_they_are_as_pinned(section):
    assert public_names.found(section) == public_names.pinned()[section]
