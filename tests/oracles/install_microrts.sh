#!/usr/bin/env bash
# Installs the original, gym-microrts (GPL-3.0 engine), into an environment of its own. It needs Java 8 or later.
set -euo pipefail
cd "$(dirname "$0")/../.."
"${PYTHON:-python3}" -m venv .venv-microrts
# Its own pins no longer build, so it goes in last and without them.
.venv-microrts/bin/pip install --quiet gym==0.26.2 JPype1 pillow numpy
.venv-microrts/bin/pip install --quiet --no-deps --ignore-requires-python gym-microrts==0.6.0
