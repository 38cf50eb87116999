"""Packed rows, in which every row is a live agent."""

from jaxenv.adapters.packed.batch import PackedBatch

__all__ = ["PackedBatch"]
