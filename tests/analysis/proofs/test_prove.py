import json

import pytest

import rewardlang

ZEROED = "term t = discount * (0 if terminated else {0}) - prev({0})"


@pytest.mark.parametrize(
    ("text", "discount", "verdict"),
    [
        ("potential t weight -2 = distance(v, goal)", 0.9, "proved"),
        ("potential t weight 1 - progress = x + step", 0.9, "proved"),
        ("potential t = min(c.gap for c in cars if c.braking, default=50)", 1, "proved"),
        ("memory m start x next max(m, x)\npotential t = m", 0.9, "proved"),
        ("potential t = x\nterm u = y\nreward = clip(total, 0, 1)", 0.9, "proved"),
        (ZEROED.format("x"), 0, "proved"),
        (ZEROED.format("x ** 2"), 1, "proved"),
        ("term t = -prev(x) + 0.9 * x * (not terminated)", 0.9, "proved"),
        ("term t = (0.3 * 3 * x * (1 - terminated) - prev(x)) / 7", 0.9, "proved"),
        ("term t = (0.9 * (not terminated) * prev(y) - y) / (y * prev(y))", 0.9, "proved"),
        ("term t = sum(0.9 * c.gap * (not terminated) - prev(c.gap) for c in cars)", 0.9, "proved"),
        ("term t = 0.9 * (not terminated) * norm(v) ** 2 - prev(dot(v, v))", 0.9, "proved"),
        ("term t = 0.9 * (not terminated) * norm(v - goal) - norm(goal - prev(v))", 0.9, "proved"),
        ("term t = 0.9 * (not terminated) * sin(x) ** 2 - 1 + prev(cos(x)) ** 2", 0.9, "proved"),
        ("term t = 0", 0.9, "proved"),
        ("term t = discount * x - prev(x)", 0.9, "continuing_only"),
        ("term t = x - prev(x)", 1, "continuing_only"),
        ("term t = 1", 0.9, "continuing_only"),  # Φ = -10
        ('term t = 0.9 * (lane == "left") - prev(lane == "left")', 0.9, "continuing_only"),
        ("term t = (prev(y) - y) / (y * prev(y))", 1, "continuing_only"),  # Φ = 1 / y
        ("term t = 1 + terminated * y", 0.9, "continuing_only"),
        # No Φ of the last state pays for the last action.
        ("term t = 1 + terminated * action", 0.9, "unknown"),
        # The number of rows can change between steps, unless `prev` reads the table.
        ("term t = count(cars) * (0.9 * x * (not terminated) - prev(x))", 0.9, "unknown"),
        ("term t = count(cars)", 0.9, "unknown"),
        (ZEROED.format("count(cars)"), 0.9, "proved"),
        ("potential t = count(cars)", 0.9, "proved"),
        ("term t = x - prev(x)", 0.9, "refuted"),
        ("term t = 0.9001 * x - prev(x)", 0.9, "refuted"),
        ("term t = 1", 1, "refuted"),
        ("term t = x", 0.9, "refuted"),
        ("term t = action ** 2", 0.9, "refuted"),
        ("term t = 10 * terminated", 0.9, "refuted"),
        ("term t = once(x > 1)", 0.9, "refuted"),
        ("term t = 0.9 * x - prev(prev(x))", 0.9, "refuted"),
        ("term t = max(0, 0.9 * x - prev(x))", 0.9, "refuted"),
        ("term t = (0 if terminated or truncated else 0.9 * x) - prev(x)", 0.9, "refuted"),
        (ZEROED.format("x") + " if x != prev(x) else 0", 0.9, "refuted"),
        (ZEROED.format("x") + " + (x == 3.25)", 0.9, "refuted"),
        # A scheduled weight outside Φ breaks the form.
        ("group g weight progress {\n" + ZEROED.format("x") + "\n}", 0.9, "refuted"),
        ("term t = x - prev(x)\nreward = -1 if y > 8 else total", 0.9, "refuted"),
        (ZEROED.format("x") + "\nreward = -1 if y > 8 else total", 0.9, "unknown"),
        (ZEROED.format("x") + "\nreward = clip(total, -1, 1)", 0.9, "unknown"),
        (ZEROED.format("x") + "\nterm u = y\nreward = terms.u", 0.9, "unknown"),
        (ZEROED.format("x") + "\nterm u = y\nreward = tanh(terms.u) + terms.t", 0.9, "proved"),
        (ZEROED.format("action"), 0.9, "unknown"),
        (ZEROED.format("x"), None, "unknown"),
        # It pays 5 where x <= 0.
        ("term t = y * y / norm([y, 0] * (x > 0)) ** 2 - 1 if x > 0 else 5", 0.9, "refuted"),
        ("term t = 0.9 * (not terminated) * (x > 1) - prev(x - 1 > 0)", 0.9, "proved"),
        ("term t = 0.9 * (not terminated) * (x * 0.1 > 0.3) - prev(x > 3)", 0.9, "refuted"),
        ("term t = 0.9 * (not terminated) * (x + 1e17 - 1e17) - prev(x)", 0.9, "unknown"),
        # True potentials that the algebra cannot see must not be refuted.
        ("term t = 0.9 * step - (step - 1)", 0.9, "unknown"),
        ("term t = 0.9 * exp(x + y) - prev(exp(x) * exp(y))", 0.9, "unknown"),
        # Wrong only where no sample will land, so sampling would pass it.
        (ZEROED.format("x") + " + (sin(x) == 0.123456789)", 0.9, "unknown"),
    ],
)
def test_verdict(spec_of, replay, text, discount, verdict):
    if discount is None:
        text = text.replace("discount", "0.9")
    spec = spec_of(text, discount)
    [(path, proof)] = rewardlang.prove(spec, ["t"]).items()
    assert proof.verdict == verdict
    if verdict == "refuted":
        paid = [replay(spec, route, path) for route in proof.witness]
        assert paid == [list(route.paid[path]) for route in proof.witness]
        one, other = (sum(discount**k * r for k, r in enumerate(steps)) for steps in paid)
        assert one != pytest.approx(other, abs=1e-9)
        assert proof.witness[0].inputs[0] == proof.witness[1].inputs[0]
        assert all(-5 <= m.get("x", 0) <= 5 for route in proof.witness for m in route.inputs)


def test_a_singularity_is_not_cancelled_inside_a_comparison(spec_of):
    spec = spec_of(ZEROED.format("y") + " + (not x / x > 0)")
    assert rewardlang.prove(spec)["t"].verdict != "proved"


@pytest.mark.parametrize(
    ("text", "discount", "potential"),
    [
        ("group g weight 3 {\n" + ZEROED.format("abs(x)") + "\n}", 0.9, "3 * abs(x)"),
        ("term t = 0.45 * x - prev(x) / 2", 0.9, "0.5 * x"),
        ("term t = 2 * (prev(y) - y)", 1, "-2 * y"),
        ("term t = 1", 0.9, "-10"),
    ],
)
def test_the_potential_is_recovered(spec_of, text, discount, potential):
    [proof] = rewardlang.prove(spec_of(text, discount)).values()
    assert proof.potential == potential


HALVES = (
    "{} g weight 2 {{\nterm new = discount * (0 if terminated else y)\nterm old = -prev(y)\n}}\n"
)


@pytest.mark.parametrize(
    ("text", "verdict", "potential"),
    [
        (HALVES.format("group"), "proved", "2 * y"),
        (HALVES.format("blend"), "proved", "y"),
        (HALVES.format("group") + "reward = terms.g.new + x + terms.g.old", "proved", "2 * y"),
        (HALVES.format("group") + "reward = terms.g.new", "unknown", None),
        (HALVES.format("group").replace("-prev", "-2 * prev"), "refuted", None),
    ],
)
def test_a_block_is_judged_as_one_sum(spec_of, text, verdict, potential):
    [(path, proof)] = rewardlang.prove(spec_of(text), "g").items()
    assert (path, proof.verdict, proof.potential) == ("g", verdict, potential)


def test_a_refuted_member_points_to_its_block(spec_of, cli, tmp_path):
    (path := tmp_path / "halves.reward").write_text(spec_of(HALVES.format("group")).source)
    assert "`--term g` judges their sum" in cli("prove", path).stdout
    assert cli("prove", path, "--term", "g").exit_code == 0


def test_a_dropped_term_is_not_passed_over_in_silence(spec_of):
    spec = spec_of("term t = x\nterm u = y").without("t")
    assert rewardlang.prove(spec, "t")["t"].verdict == "unknown"


@pytest.mark.parametrize(
    ("text", "condition"),
    [
        ("memory m start 0 next m + x\npotential t = m", "Φ reads the memory `m`"),
        ("memory m start 0 next m + x\n" + ZEROED.format("m"), "Φ reads the memory `m`"),
        ("potential t weight 1 - progress = x", "Φ reads `progress`"),
        ("term t = 0.9 * step - prev(step)", "Φ reads `step`"),
        ("potential t = log(x)", "only steps on which it is finite"),
        ("memory m start 0 next m + x\nterm u = m + step\npotential t = log(y)", ""),
    ],
)
def test_the_verdict_states_what_it_depends_on(spec_of, text, condition):
    proof = rewardlang.prove(spec_of(text), "t")["t"]
    assert proof.verdict in ("proved", "continuing_only")
    assert condition in proof.reason
    assert (";" in proof.reason) == bool(condition)


def test_inputs_from_the_same_values_are_not_varied_apart():
    spec = rewardlang.parse("""
        world "Pendulum-v1"
        discount 0.9
        input spin: number from obs[2]
        term t = 0.9 * spin - prev(obs[2])
    """)
    assert rewardlang.prove(spec)["t"].verdict == "unknown"


def test_the_time_limit_gives_unknown(spec_of):
    [proof] = rewardlang.prove(spec_of("potential t = x"), time_limit=1e-9).values()
    assert (proof.verdict, "time limit" in proof.reason) == ("unknown", True)


def test_a_sum_of_two_thousand(spec_of):
    phi = " + ".join(f"abs(x + {i})" for i in range(2000))
    assert (
        rewardlang.prove(spec_of(f"potential t = {phi}"), time_limit=600)["t"].verdict == "proved"
    )


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("epidemic/potential_field", "movement.direction"),
        ("epidemic/potential_field", "movement.magnitude"),
        ("gymnasium/lunar_lander", "shaping"),
    ],
)
def test_well_known_shaping_is_refuted(cli, name, path):
    result = cli("prove", name, "--term", path, "--json")
    assert json.loads(result.stdout)["terms"][path]["verdict"] == "refuted"
    assert result.exit_code == 1
    assert "not known to be reachable" in cli("prove", name, "--term", path).stdout


@pytest.mark.parametrize(
    ("text", "path", "weight"),
    [
        ("term t weight -2 neutral 1 = x  # why", "t", -2),
        (
            "group g weight 2 {\nblend b {\nterm t weight 3 = x\nterm u = y\n}\n}  # why",
            "g_b_t",
            1.5,
        ),
    ],
)
def test_a_term_becomes_a_potential(spec_of, text, path, weight):
    spec = spec_of(text + "\nterm other = y")
    shaped = spec.as_potential("t")
    now, before = {"x": 2.0, "y": 3.0}, {"x": 1.0, "y": 3.0}
    old, new = (item.compile().terms(now, before) for item in (spec, shaped))
    assert new[path] == pytest.approx(weight * (0.9 * 2 - 1))
    assert all(new[name] == old[name] for name in old if not name.endswith("t"))
    assert rewardlang.prove(shaped)[path].verdict == "proved"
    assert "# why" in shaped.source


def test_a_term_that_reads_the_action_cannot(spec_of):
    with pytest.raises(rewardlang.SpecError, match="only state"):
        spec_of("term t = action").as_potential("t")
