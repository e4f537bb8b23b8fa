"""Specs in notebooks and editors."""

import re
from xml.etree import ElementTree

import pytest
from pygments import token
from pygments.lexers import get_lexer_for_filename

import rewardlang
from rewardlang.loading.library import LIBRARY, library_names


def tokens(text):
    found = get_lexer_for_filename("any.reward").get_tokens(text)
    return [(value, kind) for kind, value in found if value.strip()]


def test_a_notebook_shows_terms_and_formulas_as_text():
    spec = rewardlang.parse(
        "input x: number in [0, 1]\n"
        "param k = 3\n"
        "group outer weight 2 {\n  term small weight k = x < 0.5\n}\n"
    )
    page = ElementTree.fromstring(f"<div>{spec._repr_html_()}</div>")
    rows = [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]
    assert rows[-1] == ["  small", "k", "+6", "[0, 6]", "x < 0.5"]
    assert "k = 3" in "".join(page.itertext())


def test_a_file_name_stays_text_in_a_notebook(tmp_path):
    path = tmp_path / "<b>$a$&.reward"
    path.write_text("term one = 1")
    page = ElementTree.fromstring(f"<div>{rewardlang.load(path)._repr_html_()}</div>")
    assert page.find("table/caption/code").text == str(path)


def test_words_are_keywords_only_where_they_act_as_such():
    assert tokens('term β weight .5 = weight + min(h.term, 1e-3) if s == "#" else pi  # why') == [
        ("term", token.Keyword),
        ("β", token.Name.Function),
        ("weight", token.Keyword),
        (".5", token.Number),
        ("=", token.Operator),
        ("weight", token.Name),
        ("+", token.Operator),
        ("min", token.Name.Builtin),
        ("(", token.Punctuation),
        ("h", token.Name),
        (".", token.Punctuation),
        ("term", token.Name),
        (",", token.Punctuation),
        ("1e-3", token.Number),
        (")", token.Punctuation),
        ("if", token.Operator.Word),
        ("s", token.Name),
        ("==", token.Operator),
        ('"#"', token.String),
        ("else", token.Operator.Word),
        ("pi", token.Name.Builtin.Pseudo),
        ("# why", token.Comment.Single),
    ]


@pytest.mark.parametrize("name", library_names())
def test_the_library_is_highlighted_whole(name):
    text = (LIBRARY / f"{name}.reward").read_text(encoding="utf-8")
    found = tokens(text)
    assert token.Error not in {kind for _, kind in found}
    keywords = {value for value, kind in found if kind is token.Keyword}
    assert set(re.findall(r"^[a-z]+", text, re.MULTILINE)) <= keywords
