"""What `show --latex` prints, read as a mathematician reads it, is what is paid."""

import math
import random
import re

import lark
import pytest

import rewardlang
from rewardlang.analysis.display.equations import equations

# A `mod`, a big operator or a list of cases may stand only alone, since its reach is disputed.
READER = lark.Lark(
    r"""
    ?whole: or_
          | term "\\bmod" power -> mod
          | BIG "_{\\substack{k \\in" atom "}" "}" term -> big
          | "\\begin{cases}" (whole "& \\text{if }" whole "\\\\")+ whole END -> cases
    ?or_: and_ | or_ "\\lor" and_ -> either
    ?and_: relation | and_ "\\land" relation -> both
    ?relation: sum | sum RELATION sum -> relation | "\\lnot" atom -> negation
    ?sum: term | "-" term -> neg | sum "+" term -> add | sum "-" term -> sub
    ?term: power | term ("\\cdot" | "\\,") power -> mul
    ?power: atom | "{" atom "}" "^{" whole "}" -> pow | "10^{" whole "}" -> ten
    ?atom: NUMBER -> number | NAME -> name
         | "\\left(" whole "\\right)"
         | "\\left(" whole "," whole "\\right)" -> pair
         | ("\\left[" whole "\\right]" | "[" whole "]")
         | "\\frac{" whole "}" "{" whole "}" -> div
         | "\\left\\lfloor" whole "\\right\\rfloor" -> floor
         | "\\left|" whole "\\right|" -> abs
    END: "& \\text{otherwise} \\end{cases}"
    BIG: "\\sum" | "\\max"
    RELATION: "<" | "\\ge" | "="
    NUMBER: /(?!10\^)\d+(\.\d+)?/
    NAME: /(r|\\Phi)_\{\\text\{[\w.]+\}\}(\(s'?\))?|(\\text\{\w+\}\.?)+|\\gamma|[kpxyr]/
    %ignore " "
    """,
    start="whole",
    parser="lalr",
)
MEANINGS = {
    "mod": lambda a, b: a % b,
    "either": lambda a, b: a or b,
    "both": lambda a, b: a and b,
    "negation": lambda a: not a,
    "relation": lambda a, sign, b: {"<": a < b, r"\ge": a >= b, "=": a == b}[sign],
    "neg": lambda a: -a,
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "pow": lambda a, b: a**b,
    "ten": lambda a: 10.0**a,
    "floor": math.floor,
    "abs": abs,
    "number": float,
    "pair": lambda a, b: (a, b),
}
AFTER, BEFORE = {"x": 1.7319, "y": -2.4137}, {"x": 0.6143, "y": 3.2719}


def read(node, rows, values):
    if isinstance(node, lark.Token):
        return str(node)
    parts = node.children
    if node.data == "name":
        name, _, state = parts[0].partition("(")
        if name in rows:
            return read(rows[name], rows, values | BEFORE if state == "s)" else values)
        return values[name]
    if node.data == "big":
        items = [read(parts[2], rows, values | {"k": k}) for k in read(parts[1], rows, values)]
        return (sum if parts[0] == r"\sum" else max)(items)
    found = [read(part, rows, values) for part in parts]
    if node.data == "cases":
        *options, otherwise, _ = found
        return next((a for a, c in zip(options[::2], options[1::2], strict=True) if c), otherwise)
    return found[0] if node.data == "atom" else MEANINGS[node.data](*found)


def assert_printed_is_paid(text):
    spec = rewardlang.parse("discount 0.5\ninput x: number\ninput y: number\n" + text)
    lines = re.findall(r"^  (.*?) &= (.*?)(?: \\\\)?$", equations(spec.checked), re.MULTILINE)
    rows = {left.strip(): READER.parse(right) for left, right in lines}
    values = AFTER | {r"\text{progress}": 0.25, r"\text{terminated}": False}
    [paid] = spec.compile()(AFTER | {"progress": 0.25}, BEFORE)
    assert read(rows["r"], rows, values) == pytest.approx(paid, rel=1e-9, abs=1e-12), text


def formula(rng, depth=3):
    """Bracketed at random, so that the text alone says what it means. Divisors are never 0."""
    if not depth:
        return rng.choice(["x", "y", "3.1416", "2.7e-05", "1e-05"])
    a, b, c = (formula(rng, rng.randrange(depth)) for _ in range(3))
    forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"-{a}", f"({a}) ** 2", f"abs({a})"]
    forms += [f"{a} {sign} {d}" for sign in ("/", "//", "%") for d in ("x", "(0.37 - y)")]
    forms += [f"({a} if {b} < 0.71 else {c})", f"(not {a} >= 0.71)", f"(({a} < 0.71) == (y < x))"]
    forms += [f"(({a} < 0.71 or x < y) and not (x < y and {b} >= 0.71))"]
    forms += [f"{big}(k * {a} for k in [x, 2])" for big in ("sum", "max")]
    return rng.choice(["{}", "({})"]).format(rng.choice(forms))


def test_generated_formulas():
    rng = random.Random(0)
    for _ in range(100):
        assert_printed_is_paid(f"term a = {formula(rng)}")


@pytest.mark.parametrize("text", ["y % x * 3", "y % x + 1", "max(k for k in [x, y]) - 1"])
def test_a_form_whose_reach_is_disputed(text):
    assert_printed_is_paid(f"term a = {text}")


def test_generated_weights_and_forms():
    rng = random.Random(0)
    for _ in range(40):
        a, b, c, d = (formula(rng, 1) for _ in range(4))
        share = rng.choice(["1 / 3", "1e-7", "1 - progress", "abs(x)"])
        text = f"""
            param p = 2.5e-7
            potential near weight {a} = {b}
            group g weight {c} {{
                term n weight 5 neutral -1e-5 = y
                blend m weight 2 - 3 * p {{
                    term u weight {share} = {d}
                    term v weight 3 = x
                }}
            }}
            term w weight -{share} neutral 1 = y
        """
        text += rng.choice(["", "drop u", "drop m", "drop g", "drop w"]) + "\n"
        assert_printed_is_paid(text + rng.choice(["", "reward = terms.g.m.u * terms.g.m - total"]))
