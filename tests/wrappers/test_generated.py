"""Generated specs pay through the wrappers what the independent evaluator says."""

from dataclasses import replace

from gymnasium import spaces
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import assert_close, assert_terms_close, episodes, programs, score_episodes
from support.inputs import Episodes
from wrappers.drivers import IN_PROCESS, driver
from wrappers.scripted import Moment, Scripted, box

import rewardlang

SPACES = {
    "observation_space": spaces.Dict(x=box(), u=box(2), w=box(7)),
    "action_space": spaces.Dict(move=box(2), effort=box()),
}
ROOTS = dict.fromkeys("xuw", "obs") | dict.fromkeys(["y", "v", "lane", "agent"], "info")

# Shrinking a failure here takes minutes.
unshrunk = settings(phases=[Phase.explicit, Phase.generate])


def with_sources(program):
    def line_with_source(line):
        if not line.startswith("input "):
            return line
        name = line.split()[1].removesuffix(":")
        source = "action" if name == "action" else f"{ROOTS.get(name, 'env')}.{name}"
        return f"{line} from {source}"

    return "\n".join(map(line_with_source, program.text.splitlines()))


def moment(arrays, row):
    values = {}
    for name, array in arrays.items():
        head, _, field = name.partition(".")
        (values.setdefault(head, {}) if field else values)[field or head] = array[row]
    return Moment(
        obs={name: values[name] for name, root in ROOTS.items() if root == "obs"},
        action=values["action"],
        info={name: values[name] for name, root in ROOTS.items() if root == "info"},
        env={name: values[name] for name in ("flag", "cars", "points")},
        reward=float(values["env_reward"]),
        terminated=bool(values["terminated"]),
        truncated=bool(values["truncated"]),
    )


def script(batch, row):
    played = [[moment(batch.reset, row)]]
    for step in batch.steps:
        played[-1].append(moment(step.inputs, row))
        if step.restart[row]:
            played.append([moment(step.reset, row)])
    # A last step, so that this environment can keep going while the others catch up.
    played[-1].append(replace(played[-1][-1], terminated=True))
    return played


@settings(unshrunk, max_examples=2 * settings.default.max_examples)
@given(programs(), episodes(batch_sizes=st.just(1), length=6))
def test_the_single_wrapper_matches_the_evaluator(program, batch):
    env = rewardlang.RewardWrapper(Scripted(script(batch, 0), **SPACES), with_sources(program))
    env.progress = batch.reset["progress"].item()
    env.reset()
    for step, (paid, terms) in zip(batch.steps, score_episodes(program, batch), strict=True):
        env.progress = step.inputs["progress"].item()
        _, reward, *_, info = env.step(moment(step.inputs, 0).action)
        assert_terms_close(info["reward_terms"], {path: row[0] for path, row in terms.items()})
        assert_close(reward, paid[0])
        assert {type(value) for value in (reward, *info["reward_terms"].values())} == {float}
        if step.restart[0]:
            env.progress = step.reset["progress"].item()
            env.reset()


def as_a_vector_reports(arrays):
    """One progress for the batch, and one end flag at a time, as a VecEnv tells no more."""
    truncated = arrays["truncated"] & ~arrays["terminated"]
    return arrays | {"progress": 0 * arrays["progress"], "truncated": truncated}


@unshrunk
@given(programs(), episodes(batch_sizes=st.sampled_from([2, 3])), st.sampled_from(IN_PROCESS[1:]))
def test_the_vector_wrappers_match_the_evaluator(program, batch, kind):
    steps = [
        replace(
            step, inputs=as_a_vector_reports(step.inputs), reset=as_a_vector_reports(step.reset)
        )
        for step in batch.steps
    ]
    batch = Episodes(batch.size, as_a_vector_reports(batch.reset), steps)
    scripts = [script(batch, row) for row in range(batch.size)]
    run = driver(kind, with_sources(program), *scripts, **SPACES)
    run.wrapper.progress = 0
    played = run.play()
    for t, (paid, terms) in enumerate(score_episodes(program, batch)):
        for row, actual in enumerate(played):
            assert_terms_close(actual[t].terms, {path: terms[path][row] for path in terms})
            assert_close(actual[t].reward, paid[row], tolerance=1e-6)
