"""What players see and may do.

States may have a leading env axis, and the player axis goes in front of it. Moving it there afterwards, as
`vmap` would, copies the whole observation.
"""
