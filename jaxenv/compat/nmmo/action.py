"""The kit's action symbols. Each is also a plain string or integer, so any spelling is the same action."""

from typing import Any, Self

from jaxenv.games import nmmo


class Node(str):
    """An action or an argument. `edges` lists its arguments, or its values."""

    edges: list[Any]

    def __new__(cls, name: str, *edges: Any) -> Self:
        node = super().__new__(cls, name)
        node.edges = list(edges)
        return node


North, South, East, West, Stay = nmmo.Direction
Melee, Range, Mage = nmmo.Style

Direction, Style = Node("Direction", North, South, East, West), Node("Style", Melee, Range, Mage)
Target, Item, Price, Token = map(Node, ("Target", "Item", "Price", "Token"))

Move, Attack = Node("Move", Direction), Node("Attack", Style, Target)
Use, Buy, Sell, Comm = Node("Use", Item), Node("Buy", Item), Node("Sell", Item, Price), Node("Comm", Token)
