"""What is compiled, and how often."""

import itertools

import numpy as np
import pytest
from support import assert_close

import rewardlang

CROWD = rewardlang.parse("""
input scale: number
input crowd: table { position: vector[2], mood: enum(calm, cross) }
param gain = 2
param centre = [0, 0]
param falloff = 3
term spread = sum(norm(p.position - centre) ** falloff for p in crowd) * exp(gain) * scale
term anger = max((p.position[0] for p in crowd if p.mood == "cross"), default=0)
""")
RNG = np.random.default_rng(0)
POSITION, MOOD = RNG.uniform(1, 2, (5, 37, 2)), RNG.integers(0, 2, (5, 37))
INPUTS = {"scale": np.full(5, 0.5), "crowd.position": POSITION, "crowd.mood": MOOD}


def by_hand(gain=2, centre=(0, 0), falloff=3):
    spread = (np.linalg.norm(POSITION - centre, axis=2) ** falloff).sum(1) * np.exp(gain) * 0.5
    return spread + (POSITION[..., 0] * MOOD).max(1)


def test_params_change_without_a_new_kernel(kernels):
    for params in ({}, {"gain": -1}, {"centre": (3, 4)}, {"falloff": 1.7}):
        assert_close(CROWD.with_params(params).compile("numba")(INPUTS), by_hand(**params))
    assert len(kernels) == 1
    assert_close(CROWD.with_params(falloff=2).compile("numba")(INPUTS), by_hand(falloff=2))
    assert ["op_pow" in kernel for kernel in kernels] == [True, False]


def test_reductions_share_a_loop_and_invariants_stay_outside(kernels):
    CROWD.compile("numba")(INPUTS)
    [kernel] = kernels
    assert kernel.count("range(0, batch)") == kernel.count("range(0, n0") == 1
    assert kernel.index("op_exp") < kernel.index("range(0, batch)")


def test_a_loop_over_ordered_pairs_starts_after_the_first_row(kernels):
    text = "input r: table { x: number }\nterm t = sum(a.x * b.x for a in r for b in r if a < b)"
    assert rewardlang.parse(text).compile("numba")({"r.x": [[1, 2, 3]]}) == 2 + 3 + 6
    assert "range(i2 + 1, n0" in kernels[0]


def test_no_name_from_a_spec_reaches_the_code(kernels):
    CROWD.compile("numba").terms(INPUTS)
    names = "scale crowd position mood calm cross gain centre falloff spread anger"
    assert [name for name in names.split() if name in kernels[0]] == []


def test_every_layout_gives_the_same_bits_from_a_few_kernels(kernels):
    read_only = POSITION.copy()
    read_only.flags.writeable = False
    unaligned = np.frombuffer(b"\0" + POSITION.tobytes(), offset=1).reshape(POSITION.shape)
    positions = [
        np.moveaxis(np.moveaxis(POSITION, 2, 0).copy(), 0, 2),
        np.asfortranarray(POSITION),
        POSITION[::-1].copy()[::-1],
        POSITION.repeat(2, axis=1)[:, ::2],
        POSITION.astype(">f8"),
        read_only,
        unaligned,
    ]
    moods = [MOOD.astype(dtype) for dtype in ("i1", "i4", "u2", ">i8", "f4", "?")]
    reward = CROWD.compile("numba")
    expected = reward(INPUTS)
    assert_close(expected, by_hand())
    scales = [0.5, np.broadcast_to(0.5, 5)]
    for values in itertools.product(scales, positions, [*moods, np.asfortranarray(MOOD)]):
        assert reward(dict(zip(INPUTS, values, strict=True))).tobytes() == expected.tobytes()
    assert len(kernels) <= 4


def test_a_term_is_the_same_bits_in_any_batch_and_beside_any_terms():
    whole = CROWD.compile("numba").terms(INPUTS)["spread"]
    alone = CROWD.without("anger").compile("numba")
    for row in range(5):
        one = {name: array[row : row + 1] for name, array in INPUTS.items()}
        assert alone.terms(one)["spread"].item() == whole[row]
    assert alone({name: array[:0] for name, array in INPUTS.items()}).shape == (0,)


def test_a_state_of_another_shape_is_refused():
    def compiled(length):
        text = f"input v: vector[{length}]\nterm t = sum(v - prev(v))"
        return rewardlang.parse(text).compile("numba")

    state = compiled(6).start({"v": np.ones((2, 6))})
    with pytest.raises(ValueError, match=r"`v` has shape \(2, 6\); expected \(2, 9\)"):
        compiled(9).step(state, {"v": np.ones((2, 9))})


@pytest.mark.parametrize("count", [400, 700])
def test_a_very_large_spec_is_left_to_numpy(kernels, count):
    terms = (f"term t{i} = abs(x - {i})" for i in range(count))
    reward = rewardlang.parse("\n".join(["input x: number", *terms])).compile("numba")
    assert reward({"x": [0.0]}) == count * (count - 1) / 2
    assert not kernels


def test_a_spec_of_very_many_loops_is_left_to_numpy(kernels):
    sums = (f"let s{i + 1} = sum(r.x * s{i} for r in rows)" for i in range(50))
    text = "\n".join(["input rows: table { x: number }", "let s0 = 1", *sums, "term t = s50"])
    assert rewardlang.parse(text).compile("numba")({"rows.x": [[1.0, 1.0]]}) == 2**50
    assert not kernels
