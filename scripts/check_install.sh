#!/bin/sh
# Install the committed project as a user would, from a wheel and from a git URL, and use it away from the checkout.
set -eu
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
python3 -m venv venv
PATH="$scratch/venv/bin:$PATH"

use_it() {
    python - <<'PYTHON'
import importlib.metadata

from competing_bandits_env import competing_bandits_v0

files = {file.as_posix() for file in importlib.metadata.files("competing-bandits-env")}
assert {"competing_bandits_env/py.typed", "competing_bandits_agents/py.typed"} <= files
assert not [file for file in files if file.startswith(("agents", "tests"))]
env = competing_bandits_v0.parallel_env()
env.reset(seed=0)
assert env.step({"firm_0": 0, "firm_1": 1})[4]["firm_1"]["last_arm"] == 1
PYTHON
    competing-bandits play ppo_heavy_tail generalist --n-games 200
}

names_extra() {
    extra=$1
    shift
    competing-bandits "$@" 2>&1 | grep -F "pip install \"competing-bandits-env[$extra]\""
}

pip wheel --quiet --no-deps --wheel-dir dist "$project"
wheel=$(echo dist/*.whl)
pip install --quiet "$wheel"
use_it
names_extra studies train
names_extra render render thompson greedy
names_extra studies tournament thompson greedy
names_extra studies benchmark greedy
names_extra studies reproduce
pip install --quiet "$wheel[studies]"
competing-bandits reproduce --only table-2 --out from-wheel

pip uninstall --quiet --yes competing-bandits-env
pip install --quiet "git+file://$project"
use_it
competing-bandits reproduce --only table-2 --out from-git
cmp from-wheel/table-2.csv from-git/table-2.csv
