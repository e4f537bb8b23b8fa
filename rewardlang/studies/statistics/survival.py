"""How long episodes last, when some are cut short before they end."""

from math import inf

import numpy as np
from scipy import stats

from rewardlang.runtime.batch import Array
from rewardlang.studies.results import Run, Variant
from rewardlang.studies.statistics.settings import time_limit


def censored(run: Run, setting: list[Variant]) -> Array:
    """A run that has only lengths takes those at the time limit to be cut. If the limit is not
    known, it is the longest episode of the setting, which at worst hides a curve's last drop."""
    if run.censored is not None:
        return np.array(run.censored, np.bool_)
    if (limit := time_limit(run)) == inf:
        limit = max(max(r.lengths, default=0) for variant in setting for r in variant.runs)
    return np.array(run.lengths) >= limit


def survival(variant: Variant, setting: list[Variant]) -> tuple[Array, Array]:
    """Steps, and for each run Kaplan and Meier's share of episodes that outlast each of them."""
    runs = [run for run in variant.runs if run.lengths]
    steps = np.unique([0, *(length for run in runs for length in run.lengths)])
    samples = (stats.CensoredData.right_censored(r.lengths, censored(r, setting)) for r in runs)
    return steps, np.array([stats.ecdf(sample).sf.evaluate(steps) for sample in samples])
