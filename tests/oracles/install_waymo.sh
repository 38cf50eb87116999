#!/usr/bin/env bash
# Installs Waymo's own package into an environment of its own, because it pins an old jax. It needs Python 3.11.
set -euo pipefail
cd "$(dirname "$0")/../.."
"${PYTHON:-python3.11}" -m venv .venv-waymo
.venv-waymo/bin/pip install --quiet --no-compile waymo-open-dataset-tf-2-12-0==1.6.7
