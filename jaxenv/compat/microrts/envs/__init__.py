"""The vector environments, at the place that they have in MicroRTS-Py."""
