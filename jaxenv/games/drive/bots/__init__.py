"""Scripted drivers, and the labels that one of them gives for behaviour cloning."""
