"""A study's measures: checked against its first reward, and taken from a policy's episodes."""

from typing import Any

import numpy as np

from rewardlang.ir.formulas import METRICS
from rewardlang.ir.graph import Node
from rewardlang.rollouts.auditing.audit import Audit
from rewardlang.rollouts.options import PlayOptions
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.replay import replay, with_metrics
from rewardlang.rollouts.returns import BUILT_IN_MEASURES, aggregated
from rewardlang.rollouts.simulators import Simulator
from rewardlang.spec import Spec, parse
from rewardlang.studies.auditing import claims_of
from rewardlang.studies.fingerprint import digest, metric_fingerprint
from rewardlang.studies.functions import simulator_of
from rewardlang.studies.results import Evaluation, Job, Measure
from rewardlang.studies.study_file import Study
from rewardlang.syntax.diagnostics import nearest_or_all

# Before a cost's name, it makes a measure that no metric can be taken for.
COST = "costs."
# What ends an episode where `terminated` may not say. The epidemic can swap its end flags, and then
# truncates both on an infection and when the disease dies out.
_ENDINGS = {"rewardlang/Epidemic-v0": 'world epidemic\nterm ends = agent.state == "infected"'}
_KEPT_EPISODES = 24


def plan_evaluation(study: Study, first: Spec, simulator: Simulator) -> tuple[Evaluation, str]:
    """With its part of a run's id. Metrics are the first reward's, so no sweep can move them."""
    objectives = {name: Measure(of=name, **rule._asdict()) for name, rule in first.model.objectives}
    declared = objectives | {name: Measure(of=name, better="lower") for name in _costs(first)}
    given = [_completed(each, declared) for each in (study.measure, *study.extra_measures) if each]
    if study.measure is None:
        given[:0] = objectives.values()
        given = list(dict.fromkeys(given))
    for name in first.model.metrics.keys() & {each.of for each in given} & set(BUILT_IN_MEASURES):
        raise ValueError(f"`{name}` is both a metric and a built-in measure; rename the metric")
    measure, *extras = (
        given if study.measure or objectives else [Measure(of=simulator.measure), *given]
    )
    formulas = [_formula(each.of, first) for each in (measure, *extras)]
    asked = {**study.evaluation.model_dump(exclude={"env"}), "measure": measure.model_dump()}
    if extras:  # Runs that were stored without any keep their ids.
        asked["extra_measures"] = [each.model_dump() for each in extras]
    evaluation = Evaluation(**asked, spec=first.source if any(formulas) else None)
    return evaluation, digest([asked, *formulas])[:6]


def measure_names(first: Spec) -> list[str]:
    return [*BUILT_IN_MEASURES, *first.model.metrics, *_costs(first)]


def _costs(spec: Spec) -> dict[str, Node]:
    """By the names that a measure can give them."""
    costs, taken = spec.model.costs, {*spec.model.metrics, *BUILT_IN_MEASURES}
    plain = {name: node for name, node in costs.items() if name not in taken}
    return plain | {COST + name: node for name, node in costs.items()}


def _completed(measure: Measure, known: dict[str, Measure]) -> Measure:
    """What a study does not say of an objective is as the spec says. A cost is better lower."""
    declared = known.get(measure.of, measure)
    return declared.model_copy(update=measure.model_dump(exclude_unset=True))


def _formula(name: str, spec: Spec) -> str | None:
    if name in BUILT_IN_MEASURES:
        return None
    spec = with_metrics(spec, _costs(spec))
    if name not in (metrics := spec.model.metrics):
        hint = nearest_or_all(name, [*BUILT_IN_MEASURES, *metrics])
        raise ValueError(f"the measure `{name}` is not a metric of the first reward; {hint}")
    return metric_fingerprint(spec, name)


def evaluate(job: Job, policy: Any) -> tuple[dict[str, Any], Recording | None]:
    """The fields of a `Run` that come from its evaluation episodes, and those that it keeps."""
    evaluation, simulator = job.evaluation, simulator_of(job)
    specs = {"the measure": parse(evaluation.spec)} if evaluation.spec else {}
    if simulator.env_id in _ENDINGS:
        specs["the ending"] = parse(_ENDINGS[simulator.env_id])
    options = PlayOptions(
        simulator, policy, evaluation.episodes, evaluation.seed, job.evaluation_env
    )
    claims = claims_of(job)
    keep = claims.inputs if claims else ()
    # No more environments than it trained in, since some cannot be made twice.
    more = {"keep": keep, "together": job.training.n_envs if job.training else 1}
    options, kept = options._replace(vec_normalize=False), None
    paid = {"the reward": parse(job.training.spec)} if job.training and job.keeps_episodes else {}
    # All that a reward reads of many episodes would not fit in memory, so a few are played again.
    if paid and evaluation.episodes > _KEPT_EPISODES:
        [kept], paid = options._replace(episodes=_KEPT_EPISODES).play(paid, **more)[2], {}
    _, specs, [recording] = options.play(specs | paid, **more)
    lengths, own = recording.lengths, recording.outcomes["env_reward"]
    measured = specs.get("the measure")
    metrics = (
        replay(with_metrics(measured, _costs(measured)), recording)[1][METRICS] if measured else {}
    )
    columns = {**metrics, "length": np.ones(len(own)), "env_return": own}
    ending = specs.get("the ending")
    ends = replay(ending, recording)[0] if ending else recording.outcomes["terminated"]

    def scores(measure: Measure) -> Any:
        return aggregated(columns[measure.of], lengths, measure.over).tolist()

    return {
        "scores": scores(evaluation.measure),
        "extra_scores": [scores(measure) for measure in evaluation.extra_measures],
        "lengths": lengths.tolist(),
        "censored": (ends[np.cumsum(lengths) - 1] == 0).tolist(),
        "audit": claims.hold(recording) if claims else Audit(),
    }, recording if paid else kept
