"""Waymo's own files: `Scenario` messages in TFRecords."""
