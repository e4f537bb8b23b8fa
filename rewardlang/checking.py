"""`rewardlang.check`: every error and warning in a spec."""

from collections.abc import Mapping
from typing import Any

from rewardlang.analysis.deadline import positive_seconds
from rewardlang.analysis.lints.runner import lint
from rewardlang.spec import SpecLike, load_under
from rewardlang.syntax.diagnostics import Diagnostic, SpecError
from rewardlang.variants import ablations


def check(
    spec: SpecLike, *, settings: Mapping[str, Any] | None = None, time_limit: float = 10.0
) -> list[Diagnostic]:
    """The errors in a spec, a path or a name in the library; or, if it has none, its warnings.

    If the search for warnings takes more than `time_limit` seconds, the last one says so.
    `settings` are those of the spec's world, whose assumptions follow them.
    """
    positive_seconds(time_limit)
    try:
        checked = load_under(spec, settings).checked
        list(ablations.declared(checked))
    except SpecError as failure:
        return list(failure.diagnostics)
    return lint(checked, time_limit)
