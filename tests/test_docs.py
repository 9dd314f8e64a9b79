"""Every code block of the README and the manual runs, as do the examples (SuperSuit 168).

A page's blocks run in order in one empty folder, and its Python blocks share a namespace. A block with a
`title` is written to that file. `sh` blocks set a machine up, and `.ci/run` runs those. `console` blocks
are long runs in a checkout, and `diff` blocks are changes to it.
"""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import competing_bandits_env
from competing_bandits_agents import rl
from competing_bandits_agents.classic import POLICIES
from support import run_python

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
EXAMPLES = [
    *(path for path in (ROOT / "examples").glob("*.py") if "jax" not in path.name),  # see test_jax_firms.py
    *(ROOT / "examples" / "integrations").glob("sb3*.py"),
    ROOT / "examples" / "integrations" / "torchrl_ippo.py",
    ROOT / "examples" / "integrations" / "epymarl_market.py",
]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text(encoding="utf-8")], ids=lambda page: page.name
)
def test_code_blocks(page, tmp_path):
    if page.name == "jax.md":
        pytest.importorskip("jaxmarl")
    steps = ["import pathlib, subprocess"]
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    assert 2 * len(blocks) == page.read_text(encoding="utf-8").count("```")
    for language, title, code in blocks:
        if included := re.fullmatch(r'--8<-- "(.+)"\n', code):
            # An example, which the test below or a nox session runs.
            assert ROOT / included[1] in EXAMPLES or Path(included[1]).stem in (
                ROOT / "noxfile.py"
            ).read_text(encoding="utf-8")
        elif title:
            steps.append(f"pathlib.Path({title!r}).write_text({code!r}, encoding='utf-8')")
        elif language == "python":
            steps.append(f"exec({code!r})")
        elif language == "bash":
            steps.append(f"subprocess.run(['bash', '-ec', {code!r}], check=True)")
        elif language not in ("console", "diff"):
            assert (language, page.name) == ("sh", "README.md")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    run_python("\n".join(steps), cwd=tmp_path, env=os.environ | {"PATH": path})


@pytest.mark.parametrize("example", sorted(EXAMPLES), ids=lambda example: example.name)
def test_examples(example, tmp_path):
    brief = {"train_ppo.py": ["100000"], "ippo.py": ["--steps", "1"]}.get(example.name, [])
    done = subprocess.run([sys.executable, example, *brief], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout, done.stderr


def test_the_readmes_first_training_runs():
    blocks = BLOCK.findall((ROOT / "README.md").read_text(encoding="utf-8"))
    code = next(code for _, title, code in blocks if title == "learn.py")
    assert "PPO" in run_python(code.replace("200_000", "1").replace("20_000", "10"))


def test_the_generated_parts_are_up_to_date():
    done = subprocess.run(
        [sys.executable, ROOT / "scripts" / "update_docs.py", "--check"], capture_output=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(
        r"\b(?:examples|scripts|benchmarks|tests)/[\w/]+\.\w+", page.read_text(encoding="utf-8")
    )
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_every_page_is_in_the_navigation():
    nav = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["nav"]
    assert set(re.findall(r"[\w-]+\.md", str(nav))) == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_every_public_name_and_built_in_policy_is_documented():
    api, policies = ((ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("api.md", "policies.md"))
    names = {*competing_bandits_env.__all__, *rl.__all__} - {"competing_bandits_v0"}
    assert [name for name in names if f"### {name}\n" not in api] == []
    assert [kind for kind in POLICIES.values() if f"| `{kind.names[0]}`" not in policies] == []
