"""Templates for generated expressions, by the sort of value that they give.

A hole `<sort>` is an expression with the result's shape. The suffix `_s` makes it a scalar, `_v` a
vector, and `_b` either the result's shape or a scalar to broadcast. A hole that is repeated gets
the same text, so digits tell different ones apart. `small` is an input or a literal: one factor
of each product is small, which keeps exact numbers exact and the others modest.
"""

LITERALS = {
    "bool": ("True", "False"),
    "exact": ("1", "0", "2", "-1", "0.5", "-1.5", "0.25", "3"),
    "real": ("1", "0", "0.1", "-2.7", "1e-3", "pi", "discount"),
}

RULES = {
    ("bool", "any"): (
        "<exact1> < <exact_b2>",
        "<exact_b1> <= <exact2>",
        "<exact1> > <exact_b2>",
        "<exact1> >= <exact_b2>",
        "<exact1> == <exact_b2>",
        "<exact1> != <exact_b2>",
        "<small_b1> <= <exact> < <small_b2>",
        "not <bool>",
        "<bool1> and <bool_b2>",
        "<bool_b1> or <bool2>",
        "<bool1> == <bool2>",
        "isfinite(1 / <exact>)",
    ),
    ("bool", "scalar"): (
        "any(<bool_v>)",
        "all(<bool_v>)",
        "<exact> in (0, 1, -0.5)",
        "<exact> not in (0, <small>)",
    ),
    ("exact", "any"): (
        "<exact1> + <exact_b2>",
        "<exact_b1> - <exact2>",
        "<exact> * <small_b>",
        "<bool> * <exact_b>",
        "<bool1> - <bool_b2>",
        "-<exact>",
        "<exact> / 2",
        "<exact> // 1.5",
        "<exact> // -2",
        "<exact> % 3",
        "<exact> % -0.5",
        "<exact> % <small> if <small> != 0 else <exact>",
        "<small> ** 2",
        "(-<small>) ** 3",
        "abs(<exact>)",
        "sign(<exact>)",
        "floor(<exact>)",
        "min(<exact1>, <exact_b2>)",
        "max(<exact_b1>, <exact2>, 0)",
        "clip(<exact>, -1, abs(<small_b>))",
    ),
    ("exact", "scalar"): (
        "sum(<exact_v>)",
        "min(<exact_v>)",
        "max(<exact_v>)",
        "count(<bool_v>)",
        "sum(<bool_v>)",
        "dot(<exact_v>, <small_v>)",
    ),
    ("exact", "std"): ("torus_offset(<exact1>, <exact2>, 4)",),
    ("real", "any"): (
        "<real1> + <real_b2>",
        "<real_b1> - <real2>",
        "<real> * <small_b>",
        "<real1> * tanh(<real_b2>)",
        "<real_b1> / (1 + abs(<real2>))",
        "<small> / <exact> if <exact> != 0 else <real>",
        "log(<exact>) if <exact> > 0 else <real>",
        "<real> if <exact> < 0 else sqrt(<exact>)",
        "(1 + abs(<real>)) ** -1.5",
        "(1 + abs(<real>)) ** 0.5",
        "(1 + abs(<real>)) ** tanh(<real_b2>)",
        "2 ** -abs(<real>)",
        "exp(-abs(<real>))",
        "sin(<exact>)",
        "cos(<exact>)",
        "tan(clip(<exact>, -1, 1))",
        "asin(<exact>) if abs(<exact>) <= 1 else atan(<real>)",
        "acos(clip(<exact>, -1, 1))",
        # Never on the cut, where the sign of a zero decides between π and −π.
        "atan2(<exact1> + 0.1, <exact_b2>)",
        "min(<real1>, <real_b2>)",
        "clip(<real>, -0.7, 1.3)",
    ),
    ("real", "scalar"): (
        "sum(<real_v>)",
        "mean(<real_v>)",
        "max(<real_v>)",
        "norm(<real_v>)",
        "dot(<real_v>, <small_v>)",
    ),
    ("real", "std"): (
        "alignment(<exact_v1>, <exact_v2>)",
        "distance(<real_v1>, <real_v2>)",
        "torus_distance(<exact_v1>, <exact_v2>, 2.5)",
        "wrap_angle(<exact>)",
        "ramp(<real>, -1, 2)",
        "tolerance(<exact>, -1, 0.5)",
        "tolerance(<real>, 0, 1, margin=2)",
        "tolerance(<real>, 0, 0, margin=3, shape='long_tail', value_at_margin=0.3)",
    ),
}
