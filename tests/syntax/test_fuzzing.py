"""Whatever the text, the only outcomes are a spec and a `SpecError`."""

import re
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from lark.grammar import NonTerminal
from support import programs

import rewardlang
from rewardlang.loading.library import library_names
from rewardlang.syntax.parser import grammar

LIBRARY = [rewardlang.load(name).source for name in library_names()]
STRAYS = ["", "\n", "(", "]", "}", '"', ".", ",", "\x00", "²", "-", "0", "1e999", "inf", "[]", '""']
HEAD = """
discount 0.9
input x: number
input v: vector[2]
input t: table { v: vector[2], e: enum(a, b) }
map m = ["G."]
field f = distance_field(m, "G")
"""
NAMES = "x v t m f e a p sum min count prev once norm clip changed terms total step distance_field"
TOKENS = {
    "NAME": NAMES.split(),
    "NUMBER": ["0", "1", "2", ".5", "1e308", "1e999"],
    "STRING": ['"a"', '"G"', '"G."', '""', '"std"', '"arena/cliff"'],
}
TERMINALS = {terminal.name: terminal.pattern.value for terminal in grammar().terminals}
RULES = {}
for rule in grammar().rules:
    RULES.setdefault(rule.origin.name, []).append(rule.expansion)
LEVELS = {"expr", "disjunction", "conjunction", "negation", "comparison", "sum", "product"}
LEVELS |= {"factor", "power"}


def check(text):
    with suppress(rewardlang.SpecError):
        spec = rewardlang.parse(text)
        assert rewardlang.parse(spec.source) == spec
        spec.compile()


@given(st.sampled_from(LIBRARY) | programs().map(lambda program: program.text), st.data())
def test_damaged_specs(text, data):
    words = re.findall(r"\w+|\s+|.", re.sub(r"(?m)^#.*", "", text))
    spare = st.sampled_from(words) | st.sampled_from(STRAYS) | st.characters()
    places = st.sampled_from([at for at, word in enumerate(words) if word != " "])
    for _ in range(5):
        damaged = list(words)
        damaged[data.draw(places)] = data.draw(spare)
        check("".join(damaged))


def sentence(symbol, random, depth):
    """Words that the grammar allows, with no regard for their meaning."""
    if symbol.is_term:
        return [random.choice(TOKENS.get(symbol.name) or [TERMINALS[symbol.name]])]
    choices = RULES[symbol.name]
    # Passing straight down the levels of precedence keeps an expression short.
    if depth <= 0 or (symbol.name in LEVELS and random.random() < 0.85):
        least = min(map(len, choices))
        choices = [choice for choice in choices if len(choice) == least]
    parts = random.choice(choices)
    return [word for part in parts for word in sentence(part, random, depth - (len(parts) > 1))]


@given(st.randoms(use_true_random=True))
def test_sentences_of_the_grammar(random):
    for _ in range(5):
        line = " ".join(sentence(NonTerminal("_statement"), random, 3))
        check(f"{HEAD}{line}\nterm last = x")
