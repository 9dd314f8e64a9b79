"""The API reference as Markdown. It reads the source, so it needs none of the optional libraries."""

import ast
import re
from pathlib import Path
from typing import Any

from pages import DOCS, table

ENV, AGENTS = "competing_bandits_env", "competing_bandits_agents"
PACKAGES = {ENV: DOCS.parent, AGENTS: DOCS.parent / "agents"}
#: For each chapter, the modules to import from, and their names. All of a package's `__all__` must be here.
CHAPTERS = {
    "Environments": {
        f"{ENV}.envs.parallel": ["ParallelMarketEnv"],
        f"{ENV}.envs.aec": ["AECMarketEnv"],
        f"{ENV}.envs.parallel_vector": ["ParallelVectorEnv"],
        f"{ENV}.envs.firm_slots": ["FirmSlots"],
        f"{ENV}.envs.single": ["MarketEnv"],
        f"{ENV}.envs.vector": ["VectorMarketEnv"],
        f"{ENV}.envs.base": ["MarketEnvBase"],
        f"{ENV}.envs.torchrl": ["TorchRLMarketEnv"],
        f"{ENV}.envs.benchmarl": ["MarketTask"],
        f"{ENV}.envs.jax": ["GymnaxMarket", "JaxMARLMarket", "MarketState"],
        f"{ENV}.envs.rendering.gif": ["write_gif"],
    },
    "The market": {ENV: ["MarketConfig", "choice_rule", "reputation_rule", "arm_counts"]},
    "Policies": {
        ENV: ["make_policy", "Player", "Policy", "BatchPolicy", "batched", "compiled", "index_policy"],
        f"{ENV}.policy": ["FirmView", "FirmsView"],
    },
    "Experiments": {
        ENV: [
            *("simulate", "Result", "Interrupted", "tournament", "family_equilibria", "sweep"),
            *("benchmark", "BenchmarkResult", "Agent", "Scenario"),
        ],
        f"{ENV}.experiments.result": ["Trajectories"],
        f"{ENV}.experiments.intervals": ["Interval"],
        f"{ENV}.experiments.payoffs": ["Tournament"],
        f"{ENV}.experiments.isolation": ["isolation", "Isolation"],
        f"{ENV}.experiments.papers.report": ["reproduce"],
    },
    "Training": {
        f"{AGENTS}.rl": [
            *(
                "train",
                "TrainedFirm",
                "load_firm",
                "from_sb3",
                "from_torch",
                "from_jax",
                "ArmNetwork",
                "EquivariantPolicy",
            ),
            *("MarketVecEnv", "MultiAgentVecEnv", "SelfPlayVecEnv", "exploitability", "psro"),
        ],
        f"{AGENTS}.rl.replies": ["Exploitability", "Reply"],
        f"{AGENTS}.rl.population": ["Population", "Iteration"],
    },
}
#: Methods that have a docstring, but only for the package's own use.
INTERNAL = {"advance", "restart", "observations", "columns", "samples", "made_of", "can_see"}
#: Classes that users meet, but never make.
NOT_CALLED = {"MarketEnvBase", "FirmView", "FirmsView", "Interrupted"}


def source_of(module: str) -> ast.Module:
    path = PACKAGES[module.partition(".")[0]] / Path(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_text(encoding="utf-8"))


def definition(module: str, name: str) -> Any:
    """A function or class, followed through the imports that bring it to `module`."""
    for node in ast.walk(source_of(module)):
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return node
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            return definition(node.module, name)
    raise LookupError(f"{module} has no {name}")


def signature(name: str, function: ast.FunctionDef) -> str:
    if any("property" in ast.unparse(each) for each in function.decorator_list):
        return name
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return f"{name}({re.sub(r'^(self|cls)(, )?', '', ast.unparse(function.args))})"


def paragraph(text: str) -> str:
    """One paragraph of a docstring. A section such as `Args:` becomes a table."""
    title, _, body = text.partition(":\n")
    if title not in ("Args", "Attributes", "Raises"):
        return f"{' '.join(text.split())}\n"
    entries = (" ".join(entry.split()).split(": ", 1) for entry in re.split(r"\n(?=    \S)", body))
    heading = {"Args": "Argument", "Attributes": "Attribute"}.get(title, title)
    return table(f"{heading} | Meaning", ((f"`{name}`", meaning) for name, meaning in entries))


def entry(module: str, name: str) -> str:
    node = definition(module, name)
    methods = {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}
    call = node if isinstance(node, ast.FunctionDef) else methods.get("__init__")
    call = None if name in NOT_CALLED else call
    parts = [f"### {name}\n", f"`{signature(name, call) if call else name}`, from `{module}`\n"]
    parts += map(paragraph, (ast.get_docstring(node) or "").split("\n\n"))
    members = [
        (f"`{signature(own, method)}`", " ".join(text.split()))
        for own, method in methods.items()
        if isinstance(node, ast.ClassDef) and own[0] != "_" and own not in INTERNAL
        if (text := ast.get_docstring(method))
    ]
    return "\n".join([*parts, *([table("Member | Meaning", members)] if members else [])])


def reference() -> str:
    return "\n".join(
        part
        for title, modules in CHAPTERS.items()
        for part in [f"## {title}\n", *(entry(m, name) for m, names in modules.items() for name in names)]
    )
