"""`prove` and `diff`: what can be known of a reward before any training."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from rewardlang.analysis.deadline import Deadline, OutOfTime, positive_seconds
from rewardlang.analysis.evaluation import Evaluator
from rewardlang.analysis.proofs import epic
from rewardlang.analysis.proofs.diff import Difference, compare, shared_discount
from rewardlang.analysis.proofs.prove import Proof, prove_terms
from rewardlang.analysis.proofs.sides import Incomparable, side_by_side
from rewardlang.rollouts import recording_file
from rewardlang.rollouts.recording import Recording
from rewardlang.rollouts.scoring import require_same_world
from rewardlang.rollouts.transitions import recorded_transitions
from rewardlang.semantics.paths import full_path
from rewardlang.spec import Spec, SpecLike, load_under


def prove(
    spec: SpecLike,
    terms: Iterable[str] = (),
    *,
    settings: Mapping[str, Any] | None = None,
    time_limit: float = 10.0,
) -> dict[str, Proof]:
    """Whether each term is γΦ(s′) − Φ(s) at the spec's discount.

    With `terms`, only those are judged, and a group or blend among them is judged as one sum.
    """
    checked = load_under(spec, settings).checked
    model, names = checked.model, [terms] if isinstance(terms, str) else terms
    chosen = dict.fromkeys(full_path(name, model.by_path) for name in names)
    live = (path for part in model.components for path in part.leaves if path not in model.dropped)
    return prove_terms(checked, list(chosen or live), positive_seconds(time_limit))


def diff(
    a: SpecLike,
    b: SpecLike,
    *,
    recording: Recording | str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    time_limit: float = 10.0,
) -> Difference:
    """How reward `b` relates to `a`. EPIC uses the recording's transitions, or sampled ones."""
    first, second = load_under(a, settings), load_under(b, settings)
    if recording is not None and not isinstance(recording, Recording):
        recording = recording_file.read(recording)
    if recording is not None:
        for spec in (first, second):
            require_same_world(spec.checked.name, spec, recording)
    deadline = Deadline(positive_seconds(time_limit))
    found = compare(first.checked, second.checked, deadline)
    try:
        distance, note = _epic(first, second, recording, deadline)
    except OutOfTime:
        return replace(found, epic_note=deadline.message)
    except (epic.Undefined, Incomparable) as failure:
        return replace(found, epic_note=str(failure))
    return replace(found, epic=distance, epic_note=note)


def _epic(
    first: Spec, second: Spec, recording: Recording | None, deadline: Deadline
) -> tuple[float, str]:
    deadline.enforce()
    merged, a, b = side_by_side(first.checked, second.checked)
    # It pairs states that no transition joins, so nothing can be assumed of them.
    merged = replace(merged, model=merged.model.model_copy(update={"assumptions": ()}))
    discount = shared_discount(first.checked, second.checked)
    if discount is None and first.discount is not None:
        raise epic.Undefined("the discounts differ")
    both = Evaluator(merged, {"A": a.reward, "B": b.reward}, deadline)
    count = epic.affordable_transitions(both.space)
    if recording is None:
        before, after = epic.sampled_transitions(both.space, count)
        note = "on transitions sampled from the declared ranges"
    else:
        before, after = recorded_transitions(recording, [*both.space.needed.values()], count)
        note = "on recorded transitions"
    distance = epic.epic(both, 1.0 if discount is None else discount, before, after)
    note += f", only {count} as each is so large" * (count < epic.TRANSITIONS)
    return distance, note + (", at a discount of 1" if discount is None else "")
