"""The kit's action symbols. Each is also a plain string or integer, so any spelling is the same action."""

from typing import Self

from jaxenv.games import nmmo


class Node(str):
    """An action or an argument, which equals its `name`."""

    edges: "list[Node | int]"
    """An action's arguments, or an argument's named values."""

    def __new__(cls, name: str, *edges: "Node | int") -> Self:
        node = super().__new__(cls, name)
        node.edges = list(edges)
        return node


# The values that have names.
North, South, East, West, Stay = nmmo.Direction
Melee, Range, Mage = nmmo.Style

# The arguments.
Direction = Node("Direction", North, South, East, West)
Style = Node("Style", Melee, Range, Mage)
Target = Node("Target")
Item = Node("Item")
Price = Node("Price")
Token = Node("Token")

# The actions.
Move = Node("Move", Direction)
Attack = Node("Attack", Style, Target)
Use = Node("Use", Item)
Buy = Node("Buy", Item)
Sell = Node("Sell", Item, Price)
Comm = Node("Comm", Token)
