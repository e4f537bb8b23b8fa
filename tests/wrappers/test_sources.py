"""Inputs come from every kind of space, and along paths into `info` and the environment."""

from enum import IntEnum
from itertools import count
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from wrappers.drivers import IN_PROCESS, every_mode
from wrappers.scripted import Moment, Scripted, box, episode, walk

import rewardlang

SERIAL = count()
NESTED = spaces.Dict(arm=spaces.Dict(angle=box(2)), held=spaces.Tuple([spaces.Discrete(4), box(1)]))

# A space, a value in it, an expression over that value, and what it comes to.
SPACES = {
    "Box": (box(3), np.array([1.0, 2, 3]), "sum({0}[1:3]) + {0}[-1]", 8),
    "scalar Box": (box(), np.array(2.5), "{0}", 2.5),
    "uint8": (spaces.Box(0, 255, (2,), np.uint8), np.uint8([1, 200]), "{0}[0] - 2 * {0}[1]", -399),
    "2-D": (box(2, 2), np.array([[3.0, 4], [0, 1]]), "sum(norm(row) for row in {0})", 6),
    "Discrete": (spaces.Discrete(5, start=-2), -1, "{0} + 10 * ({0} == -1)", 9),
    "MultiDiscrete": (spaces.MultiDiscrete([3, 9]), np.array([2, 7]), "dot({0}, [1, 10])", 72),
    "MultiBinary": (spaces.MultiBinary(3), np.int8([1, 0, 1]), "count({0}) + ({0}[1] or False)", 2),
    "Tuple": (spaces.Tuple([box(1), box(2)]), (np.ones(1), np.array([3.0, 4])), "norm({0}[1])", 5),
    "Dict": (
        spaces.Dict(a=box(2), b=spaces.Discrete(4)),
        {"a": np.array([3.0, 4]), "b": 2},
        "norm({0}.a) * {0}.b",
        10,
    ),
}


@pytest.fixture
def world():
    """Registers spaces under an id of their own, and gives the line that names them."""
    name = f"Spaces{next(SERIAL)}-v0"

    def register(**chosen):
        gymnasium.registry.pop(name, None)
        gymnasium.register(name, lambda: Scripted([], **chosen))
        return f'world "{name}"\n'

    yield register
    del gymnasium.registry[name]


def test_an_id_that_is_registered_again_has_its_new_spaces(world):
    for size in range(1, 9):
        spec = rewardlang.parse(world(observation_space=box(size)) + "term t = sum(obs)")
        assert spec.compile()({"obs": np.ones((1, size))}).tolist() == [size]


@pytest.mark.parametrize("name", SPACES)
def test_a_world_types_obs_and_action_from_its_spaces(drive, world, name):
    space, value, expression, expected = SPACES[name]
    both = {"observation_space": space, "action_space": space}
    spec = world(**both) + "\n".join(
        [
            f"term seen = {expression.format('obs')}",
            f"term before = prev({expression.format('obs')})",
            f"term done = {expression.format('action')}",
            f"term earlier = prev({expression.format('action')})",
        ]
    )
    moment = Moment(obs=value, action=value)
    script = [episode(moment, moment, moment)]
    for steps in drive(spec, script, script, **both).play():
        usual = dict.fromkeys(["seen", "before", "done", "earlier"], expected)
        assert [paid.terms for paid in steps] == [usual | {"earlier": 0}, usual]


@pytest.mark.parametrize("mode", [mode for mode in IN_PROCESS if "sb3" not in mode])
def test_paths_reach_into_nested_spaces(drive):
    spec = """
    input angle: number from obs.arm.angle[-1]
    input tool: enum(none, saw, drill, file) from obs.held[0]
    input grip: number from action.held[1][0]
    term t = angle + 10 * (tool == "drill") + 100 * grip
    """
    first = {"arm": {"angle": np.zeros(2)}, "held": (0, np.zeros(1))}
    value = {"arm": {"angle": np.array([1.0, 2])}, "held": (2, np.array([3.0]))}
    script = [episode(Moment(obs=first), Moment(obs=value, action=value))]
    run = drive(spec, script, script, observation_space=NESTED, action_space=NESTED)
    assert run.rewards() == [[312]] * 2


def test_paths_slice_arrays_of_any_rank(drive):
    spec = """
    input pixel: number from obs[1, 0, 2]
    input column: vector[2] from obs[:, 1, 0]
    input pair: vector[2] from obs[0][1][1:3]
    term pixel = pixel
    term column = dot(column, [1, 100])
    term pair = dot(pair, [1, 100])
    """
    image = np.arange(12.0).reshape(2, 2, 3)
    script = [episode(Moment(obs=0 * image), Moment(obs=image))]
    for (paid,) in drive(spec, script, script, observation_space=box(2, 2, 3)).play():
        assert paid.terms == {"pixel": 8, "column": 903, "pair": 504}


def test_a_slice_is_not_the_list_of_its_three_numbers(drive):
    spec = """
    input sliced: vector[3] from obs[0:3:1]
    input listed: vector[3] from obs[[0, 3, 1]]
    term sliced = dot(sliced, [1, 10, 100])
    term listed = dot(listed, [1, 10, 100])
    """
    script = [episode(Moment(obs=np.zeros(4)), Moment(obs=np.arange(1.0, 5)))]
    for (paid,) in drive(spec, script, script, observation_space=box(4)).play():
        assert paid.terms == {"sliced": 321, "listed": 241}


class Gear(IntEnum):
    LOW = 0
    HIGH = 1


CARS = 'sum(c.at[1] for c in v if c.on and c.kind == "bus")'
CAR = "{ at: vector[2], on: bool, kind: enum(van, bus) }"
ROWS = [
    {"at": (1, 2), "on": True, "kind": "bus"},
    {"at": (3, 4), "on": False, "kind": "bus"},
    {"at": (5, 6), "on": True, "kind": "van"},
]
COLUMNS = {"at": np.array([[1, 2], [3, 4]]), "on": np.array([1, 0]) > 0, "kind": np.array([1, 1])}

# A declaration, what the simulator holds, an expression, and what it comes to.
VALUES = {
    "int": ("number from {}", 3, "v / 2", 1.5),
    "float32": ("number from {}", np.float32(0.5), "v", 0.5),
    "numpy bool": ("bool from {}", np.True_, "v + v", 2),
    "list": ("vector[2] from {}", [3, 4], "norm(v)", 5),
    "tuple in an object": ("number from {}.at[1]", SimpleNamespace(at=(1, 7)), "v", 7),
    "nested dict": ("number from {}.a.b", {"a": {"b": 4.0}}, "v", 4),
    "key like a method": ("number from {}.items", {"items": 4.0}, "v", 4),
    "quoted key": ('number from {}["a b"]', {"a b": 4.0}, "v", 4),
    "enum by name": ("enum(low, high) from {}", "high", 'v == "high"', 1),
    "IntEnum": ("enum(low, high) from {}", Gear.HIGH, 'v == "high"', 1),
    "record": ("record { a: number, b: bool } from {}", {"a": 2.0, "b": True}, "v.a + v.b", 3),
    "2-D array": ("table of vector[2] from {}", np.eye(2), "sum(norm(r) for r in v)", 2),
    "dict of arrays": (f"table {CAR} from {{}}", COLUMNS, CARS, 2),
    "list of dicts": (f"table {CAR} from {{}}", ROWS, CARS, 2),
    "list of objects": (f"table {CAR} from {{}}", [SimpleNamespace(**r) for r in ROWS], CARS, 2),
    "empty list": (f"table {CAR} from {{}}", [], CARS + " + 1", 1),
    "own columns": (
        "table { y: number from {}.at[:, 1], on: bool from {}.on }",
        COLUMNS,
        "sum(c.y for c in v if not c.on)",
        4,
    ),
}


@pytest.mark.parametrize("root", ["info", "env"])
@pytest.mark.parametrize("name", VALUES)
def test_values_are_read_as_simulators_hold_them(drive, root, name):
    declaration, value, expression, expected = VALUES[name]
    spec = f"input v: {declaration.replace('{}', f'{root}.value')}\nterm t = {expression}"
    moment = Moment(**{root: {"value": value}})
    scripts = [episode(moment, moment)], [episode(moment, moment, moment)]
    assert drive(spec, *scripts).rewards() == [[expected], [expected] * 2]


def test_a_table_may_change_its_length_but_a_batch_shares_one(drive, mode):
    spec = """
    input coins: table { worth: number } from env.coins
    memory left start sum(c.worth for c in coins) next sum(c.worth for c in coins)
    term taken = prev(left) - left
    term least = min(c.worth for c in coins, default=100)
    """

    def coins(*lists):
        return [episode(*(Moment(env={"coins": [{"worth": w} for w in ws]}) for ws in lists))]

    shrinking, growing = coins([1, 2, 4], [2, 4], []), coins([8], [8], [8, 3])
    assert drive(spec, shrinking).rewards() == [[1 + 2, 6 + 100]]
    assert drive(spec, growing).rewards() == [[0 + 8, -3 + 3]]
    if mode != "single":
        with pytest.raises(rewardlang.RewardError, match="RewardWrapper on each"):
            drive(spec, shrinking, growing)


@every_mode
def test_an_info_key_absent_at_reset_needs_no_start_unless_it_is_read_there(drive):
    spec = """
    input now: number from info.v
    input past: number from info.v start 10
    term t = now + 100 * prev(past)
    """
    steps = [Moment(info={"v": 1.0}), Moment(info={"v": 2.0})]
    scripts = [episode(Moment(), *steps)] * 2, [episode(Moment(), steps[1])] * 2
    assert drive(spec, *scripts).rewards() == [[1001, 102] * 2, [1002] * 2]


@pytest.mark.parametrize("source", ["obs[0]", "info.x", "env.x", "action[0]"])
def test_start_wins_over_the_value_at_reset(drive, source):
    spec = f"input x: number from {source} start 10\nterm t = prev(x)"
    assert drive(spec, [walk(1, 2, 3), walk(4, 5)]).rewards() == [[10, 2, 10]]


def test_an_input_that_is_never_read_need_not_be_there(drive):
    assert drive("input x: number from info.nothing\nterm t = 2", [walk(0, 1)]).rewards() == [[2]]


def test_obs_is_what_the_wrapper_sees_and_env_is_unwrapped():
    inner = gymnasium.wrappers.TransformObservation(Scripted([walk(0, 1)]), lambda o: o + 5, box(1))
    inner.x = 99.0
    spec = "input seen: number from obs[0]\ninput x: number from env.x\nterm t = 10 * seen + x"
    env = rewardlang.RewardWrapper(inner, spec)
    env.reset()
    assert env.step(np.zeros(1))[1] == 61


def test_an_action_is_read_before_the_simulator_clips_it_in_place():
    class Clipping(Scripted):
        def step(self, action):
            return super().step(np.clip(action, -1, 1, out=action))

    spec = "input push: number from action[0]\nterm t = push"
    env = rewardlang.RewardWrapper(Clipping([walk(0, 1)]), spec)
    env.reset()
    assert env.step(np.array([5.0]))[1] == 5


def test_a_spec_may_be_an_object_a_path_or_text(drive, tmp_path):
    text = "term t = 2 * env_reward\n"
    path = tmp_path / "double.reward"
    path.write_text(text)
    for spec in (rewardlang.parse(text), path, str(path), text):
        run = drive(spec, [walk(0, 3)])
        assert run.wrapper.reward_spec == rewardlang.parse(text)
        assert run.rewards() == [[3]]
