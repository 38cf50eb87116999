"""Where episodes start: scene files, generated scenes, and the pools that hold them on the device."""
