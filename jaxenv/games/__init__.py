"""The built-in games. Importing this loads none of them."""

from jaxenv.built_in import BUILT_IN

__all__ = ["BUILT_IN"]
