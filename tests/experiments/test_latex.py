import pandas as pd
import pytest

from competing_bandits_env import make_policy, simulate, tournament
from competing_bandits_env.experiments.latex import text_as_latex


@pytest.mark.parametrize("play", [simulate, tournament])
def test_the_users_latex_is_left_alone_and_our_cells_are_escaped(play):
    result = play([make_policy("greedy", label="a<b_1"), "thompson"], 10, horizon=20)
    caption, columns = "$p<0.05$, ± one error²\n[see text]", r">{\bfseries}l|r<{\,}r"
    text = result.to_latex(caption=caption, column_format=columns, label="tab:a>b")
    assert rf"\caption{{{caption}}}" in text and rf"\begin{{tabular}}{{{columns}}}" in text
    assert r"\label{tab:a>b}" in text
    body = text.partition(r"\toprule")[2]
    assert r"a$<$b\_1" in body and r" $\pm$ " in body and "±" not in body


@pytest.mark.parametrize("index", [True, False])
def test_no_row_starts_like_an_argument_of_the_line_break(index):
    table = pd.DataFrame({"T₀ > 5%": ["[0, 1]", "*"], "n": [3, 40]}, index=["[0, 1]", "*"])
    header, _, *rows = text_as_latex(table, index=index).splitlines()[2:6]
    assert header.endswith(r"T$_0$ $>$ 5\% & n \\")
    assert rows == [r"{[}0, 1] & " * (1 + index) + r"3 \\", "{*} & " * (1 + index) + r"40 \\"]
