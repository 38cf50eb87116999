import pytest

from jaxenv.core import registry
from tests.toys import Fuses
from tests.training.games import Cues, Decks


@pytest.fixture(scope="package", autouse=True)
def toys():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_games", {**registry._games, "cues": Cues, "decks": Decks, "fuses": Fuses})
        yield
