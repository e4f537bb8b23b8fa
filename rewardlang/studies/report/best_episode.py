"""An animation of the best trained variant."""

from pathlib import Path

from rewardlang.plots.animation import animate
from rewardlang.rollouts.options import PlayOptions
from rewardlang.semantics.checker import check
from rewardlang.spec import Spec
from rewardlang.studies.functions import simulator_of
from rewardlang.studies.results import Results
from rewardlang.studies.statistics.seed_level import Scores
from rewardlang.studies.statistics.settings import setting_of
from rewardlang.syntax.source import Source

_MOST_STEPS = 50


def animate_variant(results: Results, name: str, out: Path) -> str:
    """Play its median seed, which unlike its best is typical of it, and return a caption."""
    variant = next(variant for variant in results.variants if variant.name == name)
    means = [Scores.of(variant.replace(runs=[run])) for run in variant.runs]
    scored = sorted((s.mean, index) for index, s in enumerate(means) if len(s.table))
    run = variant.runs[scored[len(scored) // 2][1]]
    job, model = run.job, results.model_path(run)
    if job.training is None or not model.exists():
        raise ValueError(f"the model of `{name}` is not in the folder")
    seed = job.evaluation.seed
    options = PlayOptions(
        simulator_of(job), model, seed=seed, settings=job.evaluation_env, vec_normalize=False
    )
    steps = animate(Spec(check(Source(job.training.spec, name))), out, _MOST_STEPS, options)
    part = f"the first {steps} steps of an episode" if steps == _MOST_STEPS else "one episode"
    where = " in its setting" * bool(setting_of(variant.factors))
    return (
        f"`{name}`, the trained variant with the best mean{where}, as trained from its median seed "
        f"({job.training.seed}): {part}, beside what its reward pays."
    )
