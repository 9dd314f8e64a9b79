import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_install_check_tries_every_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    script = (ROOT / "scripts/check_install.sh").read_text(encoding="utf-8")
    tried = re.findall(r"^try_extra (\w+)", script, re.MULTILINE)
    assert set(tried) == project["optional-dependencies"].keys() - {"all", "dev"}
