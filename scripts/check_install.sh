#!/bin/sh
# Install the committed project as a user would, from a wheel and from a git URL, and use it away from the checkout.
# Each extra is installed without the others and without the development tools, so it gets a user's versions.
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

# try_extra EXTRA [PACKAGE]: install the package and then the extra, use the extra, and restore the venv.
try_extra() {
    pip list --format=freeze >before.txt
    [ $# -eq 1 ] || pip install --quiet --no-compile "$2"
    pip install --quiet --no-compile "$wheel[$1]"
    mkdir "$1"
    (cd "$1" && python "$project/scripts/use_extra.py" "$1")
    pip list --format=freeze | grep -vxFf before.txt | xargs -r pip uninstall --quiet --yes
    pip install --quiet --no-deps --requirement before.txt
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
try_extra render
try_extra jax
try_extra torchrl torch==2.13.0  # the CPU build
pip install --quiet --no-compile "$wheel[studies]"  # kept, since the extras below include it
try_extra studies
try_extra cluster
try_extra train torch==2.13.0
competing-bandits reproduce --only table-2 --out from-wheel

pip uninstall --quiet --yes competing-bandits-env
pip install --quiet "git+file://$project"
use_it
competing-bandits reproduce --only table-2 --out from-git
cmp from-wheel/table-2.csv from-git/table-2.csv
