"""An objective is a metric that is never paid, and that cannot read the reward."""

import pytest

import rewardlang

HEAD = "input x: number\nterm t = 2 * x\n"


def test_it_is_a_metric():
    reward = rewardlang.parse(HEAD + "objective far over max better lower = x + 1").compile()
    assert (reward({"x": [3]}).tolist(), reward.metrics({"x": [3]})["far"].tolist()) == ([6], [4])


def test_its_rule_and_its_place_tell_specs_apart():
    a, b = "objective a = x\n", "objective b = x\n"
    forms = [a + b, b + a, a.replace("=", "over last =") + b, a.replace("objective", "metric") + b]
    specs = [rewardlang.parse(HEAD + form) for form in forms]
    assert all(specs[0] != other for other in specs[1:])
    assert specs[0] == rewardlang.parse(HEAD + "objective a over sum better higher = x\n" + b)


def test_its_words_are_still_names():
    text = "input over: number\nlet better = over\nlet objective = 1\nterm last = objective\n"
    spec = rewardlang.parse(text + "objective over over mean = better + max(over, 0)")
    assert spec.compile().metrics({"over": [2]})["over"].tolist() == [4]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("objective o = reward", "cannot read the reward"),
        ("let paid = terms.t\nobjective o = paid", "cannot read the reward"),
        ("objective o over median = x", "`last`"),
        ("objective o better lower over max = x", "the form is `objective NAME over"),
        ("metric o = x\nobjective o = x", "already"),
    ],
)
def test_mistakes(line, message):
    with pytest.raises(rewardlang.SpecError, match=message):
        rewardlang.parse(HEAD + line)
