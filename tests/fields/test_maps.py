"""Maps as people type them."""

import pickle
import unicodedata

import pytest

from rewardlang.fields import Grid, MapError

CLEAN = "é.#\n.λλ"


def test_meaning():
    grid = Grid.from_ascii(CLEAN)
    assert grid.floor.tolist() == [[True, True, False], [True, True, True]]
    assert {name: mask.sum() for name, mask in grid.regions.items()} == {"é": 1, "λ": 2}
    assert grid.distance("e\u0301")[0, 0] == 0
    assert grid.to_ascii() == CLEAN


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffé.#\r\n.λλ\r\n",
        "é.#\r.λλ",
        "\n \n    é.#  \n    .λλ\t\n\n    ",
        "é.#\n        .λλ",
        "\n\té.#\n    .λλ",
        unicodedata.normalize("NFD", CLEAN),
    ],
)
def test_layout_changes_nothing(text):
    assert Grid.from_ascii(text) == Grid.from_ascii(CLEAN)


@pytest.mark.parametrize(
    ("text", "line", "column", "message"),
    [
        (" \n", 1, 1, "empty"),
        ("##\n##", 1, 1, "all wall"),
        ("\n  ...\n  ..", 3, 5, "2 cells, but the first has 3"),
        ("..\r\n...", 2, 3, "3 cells, but the first has 2"),
        ("..\n \t\n..", 2, 1, "a blank line"),
        ("...\n. .", 2, 2, "a space inside"),
        (".\t.", 1, 2, "a tab inside"),
        ("\n ..#\n#.. ", 3, 1, "not indented like line 2"),
        ("\ufeff.1*", 1, 2, "unknown character '1'"),
        ("e\u0301e\u0301*.", 1, 5, "unknown character '*'"),
        (".\x1b", 1, 2, "unknown character '\\x1b'"),
        pytest.param(("." * 3000 + "\n") * 3000, 1399, 1, "4,194,304 cells", id="large"),
        pytest.param("".join(map(chr, range(0x4E00, 0x4F00))), 1, 1, "128 regions", id="many"),
    ],
)
def test_faults(text, line, column, message):
    with pytest.raises(MapError) as caught:
        Grid.from_ascii(text)
    fault = pickle.loads(pickle.dumps(caught.value))
    assert (fault.line, fault.column) == (line, column)
    assert message in fault.message
    assert str(fault) == f"line {line}, column {column}: {fault.message}"


@pytest.mark.parametrize(("name", "message"), [("home", "one letter"), ("B", "overlaps")])
def test_text_never_drops_a_region(name, message):
    with pytest.raises(ValueError, match=message):
        Grid.from_ascii("A.").with_region(name, cells=[(0, 0)]).to_ascii()
