"""The keywords with which PySC2 gave a format and its players before it had classes for them."""

import inspect
from collections.abc import Mapping
from typing import Any

from jaxenv.compat.pysc2.formats import parse_agent_interface_format
from jaxenv.kit import unknown

_IMAGES = ("feature_screen", "feature_minimap", "rgb_screen", "rgb_minimap")
_SIZES = [f"{image}_{side}" for image in _IMAGES for side in ("size", "width", "height")]
_FORMAT = (*_SIZES, "action_space", "camera_width_world_units", "use_feature_units")

_OLDER_KEYWORDS = (*_FORMAT, "agent_race", "bot_race", "difficulty")


def require_known(keywords: Mapping[str, Any], env_class: type) -> None:
    """Raise a TypeError for any of the `keywords` that is neither an older one nor one of `env_class`."""
    parameters = inspect.signature(env_class).parameters.values()
    known = [*(each.name for each in parameters if each.kind is not each.VAR_KEYWORD), *_OLDER_KEYWORDS]
    for name in keywords:
        if name not in known:
            raise TypeError(unknown("keyword", name, known))


def given_format(agent_interface_format: Any, keywords: Mapping[str, Any]) -> Any:
    """`agent_interface_format`, or in its place the one that the older of the `keywords` describe."""
    options = {name: keywords[name] for name in _FORMAT if keywords.get(name) is not None}
    if not options:
        return agent_interface_format
    if agent_interface_format is not None:
        raise ValueError(f"Give agent_interface_format or {', '.join(options)}, not both.")
    for image in _IMAGES:
        size = options.pop(f"{image}_size", None)
        width = options.pop(f"{image}_width", None)
        height = options.pop(f"{image}_height", None)
        has_one_side = (width is None) != (height is None)
        has_both_forms = size is not None and width is not None
        if has_one_side or has_both_forms:
            raise ValueError(f"Give {image}_size, or both {image}_width and {image}_height.")
        options[image] = size if width is None else (width, height)
    return parse_agent_interface_format(**options)
