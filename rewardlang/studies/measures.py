"""A study's measures: checked against its first reward, and taken from a policy's episodes."""

from typing import Any

import numpy as np

from rewardlang.ir.formulas import METRICS
from rewardlang.rollouts.options import PlayOptions
from rewardlang.rollouts.replay import replay
from rewardlang.rollouts.simulators import Simulator
from rewardlang.spec import Spec, parse
from rewardlang.studies.fingerprint import digest, metric_fingerprint
from rewardlang.studies.results import Evaluation, Job, Measure
from rewardlang.studies.study_file import Study
from rewardlang.syntax.diagnostics import nearest_or_all

_BUILT_IN = ("length", "env_return")


def plan_evaluation(study: Study, first: Spec, simulator: Simulator) -> tuple[Evaluation, str]:
    """With its part of a run's id. Metrics are the first reward's, so no sweep can move them."""
    measure = study.measure or Measure(
        of=simulator.world.measure if simulator.world else "env_return"
    )
    named = [each.of for each in (study.measure, *study.extra_measures) if each]
    for name in first.model.metrics.keys() & set(named) & set(_BUILT_IN):
        raise ValueError(f"`{name}` is both a metric and a built-in measure; rename the metric")
    formulas = [_formula(each.of, first) for each in (measure, *study.extra_measures)]
    asked = {**study.evaluation.model_dump(), "measure": measure.model_dump()}
    if study.extra_measures:  # Runs that were stored without any keep their ids.
        asked["extra_measures"] = [each.model_dump() for each in study.extra_measures]
    evaluation = Evaluation(**asked, spec=first.source if any(formulas) else None)
    return evaluation, digest([asked, *formulas])[:6]


def _formula(name: str, spec: Spec) -> str | None:
    if name in _BUILT_IN:
        return None
    if name not in (metrics := spec.model.metrics):
        hint = nearest_or_all(name, [*_BUILT_IN, *metrics])
        raise ValueError(f"the measure `{name}` is not a metric of the first reward; {hint}")
    return metric_fingerprint(spec, name)


def evaluate(job: Job, policy: Any) -> dict[str, Any]:
    """The fields of a `Run` that come from its evaluation episodes."""
    evaluation = job.evaluation
    specs = {"the measure": parse(evaluation.spec)} if evaluation.spec else {}
    options = PlayOptions(job.world, policy, evaluation.episodes, evaluation.seed, job.env)
    _, specs, [recording] = options._replace(vec_normalize=False).play(specs)
    starts, lengths, own = recording.starts, recording.lengths, recording.outcomes["env_reward"]
    metrics = replay(specs["the measure"], recording)[1][METRICS] if specs else {}
    columns = {**metrics, "length": np.ones(len(own)), "env_return": own}

    def scores(measure: Measure) -> Any:
        values = columns[measure.of]
        sums = np.add.reduceat(values, starts)
        by_rule = {
            "sum": sums,
            "mean": sums / lengths,
            "last": values[starts + lengths - 1],
            "max": np.maximum.reduceat(values, starts),
        }
        return by_rule[measure.over].tolist()

    return {
        "scores": scores(evaluation.measure),
        "extra_scores": [scores(measure) for measure in evaluation.extra_measures],
        "lengths": lengths.tolist(),
    }
