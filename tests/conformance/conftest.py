import pytest

from tests import compiling


@pytest.fixture(autouse=True)
def compiled_as_users_do():
    assert not compiling.cuts_corners(), (
        "recordings must be replayed with XLA's default flags and optimisations"
    )
