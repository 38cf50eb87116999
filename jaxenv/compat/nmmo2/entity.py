"""The columns of the Entity table, where policies look them up."""

from types import SimpleNamespace

from jaxenv.games.nmmo import ENTITY_COLUMNS


class EntityState:
    """`State.attr_name_to_col` gives each column's index."""

    State = SimpleNamespace(
        attr_name_to_col={name: column for column, name in enumerate(ENTITY_COLUMNS)},
        num_attributes=len(ENTITY_COLUMNS),
    )
