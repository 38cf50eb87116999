import pytest

from jaxenv.core import bots, registry
from jaxenv.training.networks.registry import NETWORKS
from jaxenv.wrappers.registry import WRAPPERS
from tests.toys import Fuses
from tests.training.games import Cues, Decks, Namer, Recurrent, Shifted


@pytest.fixture(scope="package", autouse=True)
def toys():
    games = {"cues": Cues, "decks": Decks, "fuses": Fuses, "shifted_cues": lambda: Shifted(Cues())}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(registry, "_games", {**registry._games, **games})
        patch.setitem(bots._bots, bots.import_path(Cues), {"namer": lambda env: Namer()})
        patch.setitem(NETWORKS.factories, "recurrent", Recurrent)
        patch.setitem(WRAPPERS.factories, "shifted", Shifted)
        yield
