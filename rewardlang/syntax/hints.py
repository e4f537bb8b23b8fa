"""What to write for a name that the language lacks. Following a hint never changes the maths."""

from rewardlang.syntax.diagnostics import misspelt, nearest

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
    "log1p": "log(1 + x)",
    "exp2": "2 ** x",
    "expm1": "exp(x) - 1",
    "sigmoid expit": "1 / (1 + exp(-x))",
    "softplus": "max(x, 0) + log(1 + exp(-abs(x)))",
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
    "ceil": "-floor(-x)",
    "trunc int": "sign(x) * floor(abs(x))",
    "round rint": "floor(x + 0.5) - (x % 2 == 0.5)",
    "mod": "x % y",
    "isnan": "x != x",
    "isinf": "abs(x) == inf",
    "degrees rad2deg": "x * 180 / pi",
    "radians deg2rad": "x * pi / 180",
    "len": "sum(1 for item in v)",
    "average avg": "mean(v)",
    "amax": "max(v)",
    "amin": "min(v)",
    "var": "mean((v - mean(v)) ** 2)",
    "std": "sqrt(mean((v - mean(v)) ** 2))",
    "normalize normalise": "v / norm(v)",
    "dist": "distance(a, b)",
    "cross": "[a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]",
    "where": "a if condition else b",
}

_FUNCTIONS = {
    **{name: f"write `{text}`" for names, text in FORMULAS.items() for name in names.split()},
    "float": "a bool already counts as 0 or 1",
    "range": "loop over a vector: `for i in [0, 1, 2]`",
    **dict.fromkeys(("isclose", "approx"), "write `close(a, b, within=…)` with your tolerance"),
    "allclose": "write `all(close(a, b, within=…))` with your tolerance",
    **dict.fromkeys(
        ("goal_reward_field", "region_reward_field", "distance_field"),
        "declare it on a line of its own, `field near = …`, and then read `near(position)`",
    ),
}

_VALUES = {
    **dict.fromkeys(
        ("np", "numpy", "math", "torch", "jnp"),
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
    if is_call:
        return _FUNCTIONS.get(name) or misspelt(name, known) or "define it with `def`"
    alike = nearest(name, (other for other in known if other not in _NUMBERS))
    fallback = "declare it with `input`, `param` or `let`"
    return _VALUES.get(name) or misspelt(name, known) or alike or fallback
