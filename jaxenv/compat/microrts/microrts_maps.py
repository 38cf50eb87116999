"""MicroRTS-Py's list of maps. The files come from your copy of the engine."""

_NAMES = [
    *("basesWorkers16x16A", "basesWorkers16x16E", "basesWorkers16x16I", "basesWorkers16x16noResources"),
    *("melee16x16Mixed12", "basesWorkers16x16B", "basesWorkers16x16F", "basesWorkers16x16J"),
    *("basesWorkers16x16R20", "melee16x16Mixed8", "basesWorkers16x16C", "basesWorkers16x16G"),
    *("basesWorkers16x16K", "TwoBasesBarracks16x16", "basesWorkers16x16D", "basesWorkers16x16H"),
    *("basesWorkers16x16L", "EightBasesWorkers16x16"),
]

ALL16x16_MAPS = [f"maps/16x16/{name}.xml" for name in _NAMES]
"""In the original's order, which decides the order of `cycle_maps`."""
