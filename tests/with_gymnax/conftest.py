"""These tests run in the environment that has the gymnax extra. `make test` builds it."""

import importlib.util

collect_ignore_glob = [] if importlib.util.find_spec("gymnax") else ["test_*.py"]
