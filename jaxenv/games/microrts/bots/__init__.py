"""Scripted players: the original's, and one of our own."""
