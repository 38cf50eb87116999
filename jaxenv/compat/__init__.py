"""Drop-in replacements for the Python classes of the original games."""
