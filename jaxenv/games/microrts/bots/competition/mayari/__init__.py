"""Mayari, by barvazkrav, which won the competition in 2021.

Each tick it runs its phases in sequence, and lists each order as it is chosen. A unit for which a phase finds
nothing stays available to the later ones. The original thinks less on large maps when its time runs short,
and this one never runs short.
"""
