"""What to write for a name that the language lacks. Following a hint never changes the maths."""

import re

from rewardlang.syntax.diagnostics import misspelt, nearest, suggest

# Well-known functions, under each of their names, in the language.
FORMULAS = {
    "arcsin": "asin(x)",
    "arccos": "acos(x)",
    "arctan": "atan(x)",
    "arctan2": "atan2(y, x)",
    "sinh": "(exp(x) - exp(-x)) / 2",
    "cosh": "(exp(x) + exp(-x)) / 2",
    "atanh arctanh": "log((1 + x) / (1 - x)) / 2",
    "ln": "log(x)",
    "log2": "log(x) / log(2)",
    "log10": "log(x) / log(10)",
    "exp2": "2 ** x",
    "expit": "sigmoid(x)",
    "relu": "max(x, 0)",
    "square": "x ** 2",
    "pow power": "x ** y",
    "rsqrt": "1 / sqrt(x)",
    "cbrt": "sign(x) * abs(x) ** (1 / 3)",
    "hypot": "norm([x, y])",
    "fabs absolute": "abs(x)",
    "sgn": "sign(x)",
    "maximum": "max(x, y)",
    "minimum": "min(x, y)",
    "clamp": "clip(x, low, high)",
    "trunc int": "sign(x) * floor(abs(x))",
    "rint": "round(x)",
    "mod": "x % y",
    "isnan": "x != x",
    "isinf": "abs(x) == inf",
    "rad2deg": "degrees(x)",
    "deg2rad": "radians(x)",
    "len": "sum(1 for item in v)",
    "average avg": "mean(v)",
    "amax": "max(v)",
    "amin": "min(v)",
    "var": "std(v) ** 2",
    "concatenate concat cat hstack": "[*a, *b]",
    "normalize normalise": "v / norm(v)",
    "dist": "distance(a, b)",
    "where": "a if condition else b",
}

_FUNCTIONS = {
    **{name: f"write `{text}`" for names, text in FORMULAS.items() for name in names.split()},
    "float": "a bool already counts as 0 or 1",
    "arange": "write `range(n)`",
    "enumerate": "write `zip(range(n), v)`",
    **dict.fromkeys(("quat_apply", "quat_rotate"), "write `rotate(q, v)`"),
    **dict.fromkeys(("quat_apply_inverse", "quat_rotate_inverse"), "write `unrotate(q, v)`"),
    "quat_error_magnitude": "write `angle_between(p, q)`",
    **dict.fromkeys(("isclose", "approx"), "write `close(a, b, within=…)` with your tolerance"),
    "allclose": "write `all(close(a, b, within=…))` with your tolerance",
    **dict.fromkeys(
        ("goal_reward_field", "region_reward_field", "distance_field"),
        "declare it on a line of its own, `field near = …`, and then read `near(position)`",
    ),
}

# Those that differ only in their name.
_RENAMED = {
    name: call[1]
    for names, text in FORMULAS.items()
    if (call := re.fullmatch(r"(\w+)\(\w+(, \w+)*\)", text))
    for name in names.split()
}

_MODULES = ("np", "numpy", "math", "torch", "jnp")
_VALUES = {
    **dict.fromkeys(
        _MODULES,
        "functions have no prefix here: write `exp(x)`, not `np.exp(x)`",
    ),
    **dict.fromkeys(
        ("obs", "action"),
        'declare a world, as in `world "Pendulum-v1"`, or `input x: number from obs[0]`',
    ),
    **dict.fromkeys(
        ("info", "env"), "declare what you need from it: `input speed: number from info.speed`"
    ),
    **dict.fromkeys(("agent", "humans"), "declare the input, or a world such as `world epidemic`"),
    "done": "write `terminated`, `truncated`, or both",
    "gamma": "the learner's γ is `discount`",
}
# `phi`, `ninf` and `max_steps` look like these, and are something else.
_NUMBERS = ("pi", "inf", "step")


def advice(name: str, is_call: bool, known: list[str]) -> str:
    if is_call and name in _RENAMED:
        return suggest(_FUNCTIONS[name], name, _RENAMED[name])
    if not is_call and name in _MODULES:
        return suggest(_VALUES[name], f"{name}.", "")
    if is_call:
        return _FUNCTIONS.get(name) or misspelt(name, known) or "define it with `def`"
    alike = nearest(name, (other for other in known if other not in _NUMBERS))
    fallback = "declare it with `input`, `param` or `let`"
    return _VALUES.get(name) or misspelt(name, known) or alike or fallback
