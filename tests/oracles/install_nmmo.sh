#!/usr/bin/env bash
# Installs the original, nmmo (MIT), into an environment of its own. It needs Python 3.10 and a C compiler.
set -euo pipefail
cd "$(dirname "$0")/../.."
"${PYTHON:-python3.10}" -m venv .venv-nmmo
.venv-nmmo/bin/pip install --quiet nmmo==2.1.2
