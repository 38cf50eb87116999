"""Judging policies: alone, against one another, and on levels that they have not seen."""
