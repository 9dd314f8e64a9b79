import base64
import re

import pandas as pd
import pytest

from competing_bandits_env.cli import main
from competing_bandits_env.experiments.papers import contents
from competing_bandits_env.experiments.papers.report import reproduce
from competing_bandits_env.experiments.papers.section import Section


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    assert main(["reproduce", "--quick", "--games", "10", "--out", str(folder)]) == 0
    return folder


def test_the_page_needs_no_other_file_and_links_to_every_one(report):
    page = (report / "index.html").read_text(encoding="utf-8")
    embedded = {
        base64.b64decode(src.removeprefix("data:image/png;base64,"))
        for src in re.findall('src="(.*?)"', page)
    }
    assert embedded == {path.read_bytes() for path in report.glob("*.png")}
    assert {path.stem for path in report.glob("figure-*.png")} == {f"figure-{n}" for n in range(1, 8)}
    linked = set(re.findall('href="([^#].*?)"', page))
    assert linked == {path.name for path in report.iterdir()} - {"index.html", "manifest.json"}
    assert page.count("exchanged: printed as") == 18


def test_the_files_hold_every_cell_and_verdict(report):
    assert sum(len(pd.read_csv(path)) for path in report.glob("table-*.csv")) == 288
    cell = pd.read_csv(report / "table-1.csv").iloc[0]
    assert (cell.printed_share, cell.printed_eog_mean, cell.seed, cell.format_version) == (0.29, 55, 0, 2)
    findings = pd.read_csv(report / "findings.csv")
    assert findings.groupby(["finding", "conventions"]).ngroups == 11 * 2


def test_a_selection_matches_the_whole_and_leaves_its_page(report):
    before = {name: (report / name).read_bytes() for name in ("index.html", "table-19.csv")}
    page = reproduce(report, only=["table-4"], quick=True, n_games=10)
    assert re.findall('class="part" id="(.*?)"', page.read_text(encoding="utf-8")) == ["table-19", "table-20"]
    assert before == {name: (report / name).read_bytes() for name in before}
    page.unlink()


def test_another_run_is_refused(report):
    with pytest.raises(ValueError, match="differs in: seed"):
        reproduce(report, quick=True, n_games=10, seed=1)


def test_an_unknown_part_is_named_before_any_work(tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'figure-3'"):
        reproduce(tmp_path / "out", only=["figure3"])
    assert not (tmp_path / "out").exists()


def test_ctrl_c_keeps_the_finished_sections(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(contents, "externality_duopoly", interrupt)
    assert main(["reproduce", "--only", "table-2", "beyond", "--games", "10", "--out", str(tmp_path)]) == 130
    page = (tmp_path / "partial.html").read_text(encoding="utf-8")
    assert "Table 2" in page
    assert "interrupted" in page


def test_labels_stay_text_in_the_page(tmp_path, monkeypatch):
    label = "<script>x</script>"
    table = pd.DataFrame({label: [label, f"holds: {label}"]})
    section = Section(label, [label], table, shown={label: table})
    monkeypatch.setattr(contents, "externality_duopoly", lambda *_: section)
    page = reproduce(tmp_path, only=["beyond"]).read_text(encoding="utf-8")
    assert "<script>" not in page
    assert page.count("&lt;script&gt;x&lt;/script&gt;") == 6
