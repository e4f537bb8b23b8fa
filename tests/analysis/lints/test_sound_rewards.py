"""Sensible rewards draw no warning."""

import re
from pathlib import Path

import pytest

import rewardlang

MANUAL = (Path(__file__).parents[3] / "docs" / "language.md").read_text(encoding="utf-8")
WORKING = sorted((Path(__file__).parents[2] / "data" / "sound_rewards").glob("*.reward"))
D, X = "input d: number in [0, 10]", "input x: number"
G = "discount 0.99"
ACTION = "input action: vector[2] in [-1, 1]"
JOINTS = "input q: vector[12] in [-3, 3]; input v: number; term track = exp(-v ** 2)"
CARS = "input cars: table { position: vector[2], speed: number in [0, 9] }"


@pytest.mark.parametrize(
    "text",
    [
        f"{D}; term a = 1 / d if d > 0.5 else 2",
        f"{G}; {D}; term a = d == 0; term b = prev(d) - 0.99 * (0 if terminated else d)",
        f"{X}; term a = 1 / x if x != 0 else 0",
        f"{X}; term a = 0 if x <= 0 or x >= 1 else log(x * (1 - x))",
        f"{X}; term a = 1 / (x * x - 2 * x + 2)",
        f"{X}; term a = 1 / (1 + exp(-10 * x)) + exp(x)",
        f"{X}; term a = sqrt(x * x + 1) - log(abs(x) + 1e-8)",
        f"{X}; term a = not isfinite(x)",
        f"{D}; term a = min(1 / d, 5)",
        f"{D}; term a = 1 / d; reward = total if d > 0 else 0",
        f"{D}; term a = d; metric ratio = 1 / d",
        f"{D}; memory n start 0 next n + 1; term a = d / n + d / step",
        "input d: number in [1, 2] start 0; term a = 1 / prev(d) if step > 1 else 0",
        f"{CARS}; term a = sum(1 / c.speed for c in cars if c.speed > 0.1)",
        f"{CARS}; term a = mean(c.speed for c in cars, default=0) + cars[0].speed",
        "input v: vector[3]; input w: vector[3]; term a = alignment(v, w) / max(norm(v), 1)",
        f"{X}; input y: number; input z: number; term a = x; metric m = y; property p: z == z",
        f"{X}; param w = 0; term a weight w = x; ablation on {{ set w = 1 }}",
        f"{X}; term alive = 1; term a weight 0 = x; drop a",
        f"{X}; term a weight 0 = x",
        f"{X}; param w = 0; group g weight w {{; term a = x; }}",
        f"{X}; param w = 0; term a = w * x",
        f"{X}; param mode = 1; term a = x if mode == 2 else 0",
        f"{G}; {X}; param w = 0; potential a weight w = x",
        f"{JOINTS}; term limit weight -10 = sum(max(abs(q) - 1, 0))",
        f"{JOINTS}; term limit weight -10 = sum(abs(q - clip(q, -1, 1)))",
        f"{JOINTS}; term limit weight -10 = sum(x ** 2 for x in q if abs(x) > 1)",
        f"{JOINTS}; term limit weight -99 = mean(1 - tolerance(q, -1, 1, margin=1))",
        f"{JOINTS}; {D}; term wall weight -500 = exp(-3 * d) * (1 + tanh(q[0]) / 9)",
        f"{D}; {ACTION}; term near = -d; term effort weight -0.001 = sum(action ** 2)",
        f"{D}; term goal weight 100 = d < 0.1; term near weight 0.1 = 1 - d / 10",
        f"{D}; input v: number in [0, 30]; term a = -d / 10; term b = -50 * v if d < 0.1 else 0",
        f"{D}; input spin: number in [-1, 1]; term a = d; term calm weight -0.05 = spin ** 2",
        f"{X}; term forward = x - prev(x)",
        f"discount 1; {X}; term forward = x - prev(x)",
        f"{G}; {X}; term shaping = discount * x - prev(x)",
        f"{G}; {D}; term shaping = (0 if terminated else -0.99 * d) + prev(d)",
        f"{G}; {X}; input dt: number in [0.01, 1]; term speed = (x - prev(x)) / dt",
        f"{G}; {X}; memory best start x next max(best, x); term record = best - prev(best)",
        f"{G}; {D}; memory best start d next min(best, d); term record = d < prev(best)",
        f"{X}; term a = prev(x); term b weight 1 / (1 + step) = x",
        f"{X}; term a weight 0.99 ** step = x - prev(x)",
        f"{G}; {D}; term a = sign(prev(d) - d)",
        f"{G}; {D}; term a = 1 if d < prev(d) else -1.5",
        f"{G}; {D}; term a = 1 if d < prev(d) else -0.5; term time = -0.3",
        f"{G}; {X}; term smooth = -abs(x - prev(x)) - (x - 2 * prev(x) + prev(prev(x))) ** 2",
        f"{G}; {ACTION}; term rate weight -0.1 = norm(action - prev(action))",
        f"{X}; term a = -100 if x < 0 else x - prev(x)",
        f"{G}; {D}; memory n start 0 next n + (d < prev(d)); term a = d < prev(d) and n <= 20",
        f"{G}; {D}; term a weight 10 = once(d < 1); term end = terminated; potential p = -d",
        f"{G}; term alive = 1; term fall weight -10 = terminated",
        f"{G}; term alive = not terminated",
        f"{G}; term time = -1; term goal weight 10 = terminated",
        f"{G}; term time = -0.01; term trap weight -3 = terminated",
        f"{G}; term time = -1; term cliff weight -100 = terminated",
        f"{G}; {D}; term near weight 0.1 = d < 1; term finish weight 50 = terminated",
        f"{G}; {X}; term forward = x; term finish weight 50 = terminated",
        f"{G}; {X}; term up = x > 1; term time = -0.5; term fall weight -3 = terminated",
        f"{G}; {ACTION}; term effort = -norm(action); term fall weight -3 = terminated",
        f"{G}; {D}; term close = -ramp(d, 2, 0); term fall weight -3 = terminated",
        f"{D}; input v: number in [0, 30]; term a = d / 10; term b = -50 * v if d < 2 else 0",
        f"{G}; input bump: bool; term bump = -bump; term fall weight -3 = terminated",
        f"{G}; term own = env_reward; term time = -0.5; term fall weight -3 = terminated",
        f"{G}; term early = step < 20; term finish weight 50 = terminated",
        "world epidemic; term a = -log(1 + exposure) - infection_probability",
    ],
)
def test_no_warning(warnings, text):
    assert warnings(text) == []


@pytest.mark.parametrize("file", WORKING, ids=lambda file: file.stem)
def test_a_whole_reward(file):
    assert rewardlang.check(file, time_limit=600) == []


def test_the_examples_of_the_language(tmp_path):
    examples = re.findall(r"^```reward *(.*?)\n(.*?)^```", MANUAL, re.S | re.M)
    assert examples
    for name, text in examples:
        given = "assume initial(distance) > 0\n" if "/ initial(distance)" in text else ""
        (path := tmp_path / (name or "example.reward")).write_text(text + given, encoding="utf-8")
        assert rewardlang.check(path) == []


def test_what_is_imported_need_not_be_used(tmp_path):
    (tmp_path / "shared.reward").write_text("param k = 2\nlet spare = 1\ninput x: number")
    (tmp_path / "main.reward").write_text('import "shared.reward"\nlet mine = 1\nterm a = k * step')
    spec = rewardlang.load(tmp_path / "main.reward")
    for variant in (spec, spec.with_params(k=3)):
        assert [warning.span.text for warning in rewardlang.check(variant)] == ["mine"]
