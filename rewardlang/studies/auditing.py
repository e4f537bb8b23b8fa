"""What a study's evaluations made of its specs' ranges and assumptions."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from rewardlang.rollouts.auditing.audit import Audit
from rewardlang.rollouts.auditing.claims import Claims
from rewardlang.spec import parse
from rewardlang.studies.functions import simulator_of
from rewardlang.studies.results import Job, Results
from rewardlang.syntax.diagnostics import SpecError


def claims_of(job: Job) -> Claims | None:
    if not (text := _source(job)):
        return None
    # On the map that it is evaluated on, which may not be the one that it was written for.
    specs, _ = simulator_of(job).settle({"the reward": parse(text)}, job.evaluation_env)
    return Claims(specs["the reward"].checked)


def audit_notes(results: Results, jobs: Mapping[str, Job]) -> Iterator[str]:
    """A run is reused whatever its spec now claims, so it may have been held to other claims."""

    @cache
    def claimed(text: str | None) -> list[str]:
        try:
            return Claims(parse(text).checked).texts if text else []
        except SpecError:  # A stored spec may be one that no longer loads.
            return []

    audits: dict[str, list[tuple[str, Audit]]] = {}
    unheld = set[str]()
    runs = {run.job.id: (v.name, run) for v in reversed(results.variants) for run in v.runs}
    for run_id, (name, run) in sorted(runs.items()):
        now, then = claimed(_source(jobs[run_id])), claimed(_source(run.job))
        audit, training = run.audit or Audit(), run.job.training
        label = f"`{name}`" + (f" with seed {training.seed}" if training else "")
        for claim in now:
            breaches = tuple(each for each in audit.breaches if each.claim == claim)
            unchecked = {key: why for key, why in audit.unchecked.items() if key == claim}
            if breaches or unchecked:
                own = replace(audit, breaches=breaches, unchecked=unchecked)
                audits.setdefault(claim, []).append((label, own))
            elif run.audit is None or claim not in then:
                unheld.add(run_id)
    for found in audits.values():
        label, audit = max(found, key=lambda each: [b.excess for b in each[1].breaches])
        others = f" Other runs with the same finding: {len(found) - 1}." * (len(found) > 1)
        yield from (f"In the evaluation of {label}, {line}{others}" for line in audit.lines())
    if unheld:
        yield (
            "Reused runs that were not checked against their specs' current ranges and "
            f"assumptions: {len(unheld)}. `score --policy` checks a saved model against them."
        )


def _source(job: Job) -> str | None:
    """A baseline has a spec only if it is measured by one."""
    return job.training.spec if job.training else job.evaluation.spec
