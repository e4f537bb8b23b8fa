"""`rewardlang.check`: every error and warning in a spec."""

from rewardlang.analysis.deadline import positive_seconds
from rewardlang.analysis.lints.runner import lint
from rewardlang.spec import SpecLike, load
from rewardlang.syntax.diagnostics import Diagnostic, SpecError
from rewardlang.variants import ablations


def check(spec: SpecLike, *, time_limit: float = 10.0) -> list[Diagnostic]:
    """The errors in a spec, a path or a name in the library; or, if it has none, its warnings.

    If the search for warnings takes more than `time_limit` seconds, the last one says so.
    """
    positive_seconds(time_limit)
    try:
        checked = load(spec).checked
        list(ablations.declared(checked))
    except SpecError as failure:
        return list(failure.diagnostics)
    return lint(checked, time_limit)
