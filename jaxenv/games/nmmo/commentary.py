"""A tick's actions in words, for a replay's page. All arrays are on the host."""

import numpy as np

from jaxenv.games.nmmo.config.options import Options
from jaxenv.games.nmmo.config.vocabulary import Direction, Item, Style
from jaxenv.games.nmmo.rules.actions import Action, action_spec
from jaxenv.games.nmmo.state import NMMOState

_ONLY_QUALIFY = ("Style", "Price")  # they have no value that means "do nothing"


def describe_actions(game: Options, state: NMMOState, action: Action) -> list[list[tuple[str, bool]]]:
    """For each living player, the kinds of action that it takes, with their arguments."""
    orders: list[list[tuple[str, bool]]] = [[] for _ in range(game.players)]
    for kind, specs in action_spec(game).items():
        chosen = [
            action[kind][name] != spec.noop for name, spec in specs.items() if name not in _ONLY_QUALIFY
        ]
        for player in np.flatnonzero(np.all(chosen, axis=0) & state.players.alive).tolist():
            words = (_argument_text(state, player, name, int(action[kind][name][player])) for name in specs)
            orders[player].append((f"{kind} {', '.join(words)}", False))
    return orders


def _argument_text(state: NMMOState, player: int, name: str, value: int) -> str:
    choices: list[str] = []
    if name in ("Direction", "Style"):
        choices = [each.name.lower() for each in (Direction if name == "Direction" else Style)]
    elif name == "InventoryItem" and state.items is not None:
        choices = [
            Item(each).name.lower() for each in state.items.type[:, player].tolist() if each != Item.NONE
        ]
    elif name == "Price":
        return f"{value + 1} gold"
    elif name == "Target" and 0 <= value < state.view.shape[1] and state.view[player, value] >= 0:
        entity = int(state.view[player, value])
        return f"seat {entity}" if entity < len(state.done) else "an NPC"
    return choices[value] if value in range(len(choices)) else f"{name} {value}"
