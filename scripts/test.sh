#!/bin/sh
# Set up .venv with everything for development, then run the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
python3 -m venv .venv
.venv/bin/pip install --quiet torch==2.13.0 --editable ".[dev]"
# Compile once here, rather than in every test process.
.venv/bin/competing-bandits play greedy --n-games 1 >/dev/null
.venv/bin/pytest --numprocesses auto "$@"
