"""CoacAI, by Victor Le, which won the competition in 2020.

Each tick, idle units first get plans: workers, then buildings, then soldiers. The plans then become orders,
in the sequence in which the units first had one.
"""
