"""Reading MicroRTS's XML maps."""

import os
import re
from collections import Counter
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException, ElementTree

from jaxenv.games.microrts.config.options import MAX_SIDE
from jaxenv.games.microrts.levels.level import Level, Unit
from jaxenv.kit import require_int, user_path

MAX_BYTES = 4 * 2**20  # a 128x128 map with a unit in every cell takes about half of this


def load_map(path: str | os.PathLike[str]) -> Level:
    """The map in a MicroRTS XML file. A bad file raises a ValueError that names it and the cause."""
    try:
        with user_path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot read the map: {error.strerror}") from None
    return parse_map(content, name=os.fspath(path))


def parse_map(content: bytes | str, name: str = "map") -> Level:
    """The map in a MicroRTS XML document. `name` stands for it in errors."""
    try:
        if len(content) > MAX_BYTES:
            raise ValueError(f"too large: a map may take at most {MAX_BYTES // 2**20} MiB")
        return _level(ElementTree.fromstring(content, forbid_dtd=True))
    except DefusedXmlException:
        raise ValueError(f"{name}: a map may not hold XML entities or a DOCTYPE") from None
    except (ParseError, LookupError) as error:
        raise ValueError(f"{name}: truncated or malformed XML: {error}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _level(root: Element) -> Level:
    width, height = (require_int(side, _integer(root, side), 1, MAX_SIDE) for side in ("width", "height"))
    walls = _terrain(_child(root, "terrain").text or "", width, height)

    players = _child(root, "players")
    stock = {_integer(player, "ID"): _integer(player, "resources") for player in players}
    if len(players) != 2 or stock.keys() != {0, 1}:
        raise ValueError("<players> must hold exactly two players, with ID 0 and ID 1")

    elements = _child(root, "units")
    ids = Counter(_attribute(element, "ID") for element in elements)
    repeated = [unit_id for unit_id, count in ids.items() if unit_id is not None and count > 1]
    if repeated:
        raise ValueError(f"two units have the ID {repeated[0]}")
    return Level.build(width, height, map(_unit, elements), walls=walls, stock=(stock[0], stock[1]))


def _terrain(text: str, width: int, height: int) -> np.ndarray:
    """The walls, `bool[height, width]`, from a digit for each cell or from runs such as `A12B3`."""
    text = "".join(text.split()).upper()
    if re.fullmatch(r"(?:[AB][0-9]{0,9})++", text):  # run-length coded
        runs = [(letter == "B", int(count or 1)) for letter, count in re.findall(r"([AB])([0-9]*)", text)]
    elif stray := re.search(r"[^01]", text):
        raise ValueError(f"the terrain holds {stray[0]!r}, but a cell is 0 for floor or 1 for wall")
    else:
        runs = [(run[0] == "1", len(run)) for run in re.findall(r"0+|1+", text)]
    length = sum(count for _, count in runs)
    if length != width * height:
        raise ValueError(
            f"the terrain has a length of {length} cells, but {width}x{height} needs {width * height}"
        )
    return np.repeat(*zip(*runs, strict=True)).reshape(height, width)


def _unit(element: Element) -> Unit:
    # Early versions of the game put the type in the tag, as in <rts.units.Light>.
    unit_type = _attribute(element, "type") or element.tag.rpartition(".")[2]
    x, y, player, resources, hp = (
        _integer(element, name) for name in ("x", "y", "player", "resources", "hitpoints")
    )
    return Unit(unit_type, x, y, player, resources, hp)


def _child(parent: Element, tag: str) -> Element:
    found = [child for child in parent if child.tag.lower() == tag]
    if len(found) != 1:
        raise ValueError(f"<{parent.tag}> must hold one <{tag}>, not {len(found)}")
    return found[0]


def _attribute(element: Element, name: str) -> str | None:
    values = [value.strip() for key, value in element.items() if key.lower() == name.lower()]
    if len(values) > 1:
        raise ValueError(f"<{element.tag}> has the attribute {name} twice")
    return values[0] if values else None


def _integer(element: Element, name: str) -> int:
    value = _attribute(element, name)
    if value is None:
        raise ValueError(f"<{element.tag}> has no {name} attribute")
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", value):
        raise ValueError(f"{name} of <{element.tag}> must be a whole number, not {value[:40]!r}")
    return int(value)
