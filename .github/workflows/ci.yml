name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The targets of .ci/run and the long tests, side by side. Tests of the originals' recordings skip.
  make:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        targets:
          - demo lint docs test
          - test-slow test-training
          - test-examples test-conformance test-gymnax test-newest
          - test-long
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          # The last is the default, and the other is for the newest jax.
          python-version: |
            3.13
            3.11
          cache: pip
      - run: make ${{ matrix.targets }}
