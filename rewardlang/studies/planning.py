"""Crosses a study's factors into variants and runs, refusing whatever could not run."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rewardlang import limits
from rewardlang.analysis.ablations import forgotten_neutrals
from rewardlang.analysis.edits import differences
from rewardlang.semantics.formulas import assemble
from rewardlang.semantics.imports import read_source
from rewardlang.semantics.library import locate
from rewardlang.spec import Spec, load
from rewardlang.studies.factors import crossed, swept_values, variant_name
from rewardlang.studies.fingerprint import digest, reward_fingerprint
from rewardlang.studies.learners import is_batched, make_envs, make_model, settings_for
from rewardlang.studies.measures import plan_evaluation
from rewardlang.studies.results import Job, Results, Training, Variant
from rewardlang.studies.study_file import Study
from rewardlang.syntax.diagnostics import SpecError, listing, nearest_or_all
from rewardlang.wrappers.venues import Venue, find_venue, shared_venue

DEFAULT_DISCOUNT = 0.99


@dataclass(frozen=True)
class Plan:
    """Variants that come to the same thing share their jobs."""

    results: Results
    jobs: dict[str, Job]
    venue: Venue


def plan(study: Study, folder: Path, specs: Mapping[str, Spec] | None = None) -> Plan:
    """`specs` are the study's rewards, if they are loaded already."""
    chosen = find_venue(study.world) if study.world else None
    specs = specs or {label: load(locate(name, folder)) for label, name in study.rewards.items()}
    return _Planner(study, specs, shared_venue(specs, chosen)).plan(folder)


def _files(values: Mapping[str, Any], names: Iterable[str], folder: Path) -> dict[str, Path]:
    """Those of the named values that are the path of a file, from the study's folder."""
    beside = {name: folder / str(values[name]) for name in names if name in values}
    return {name: path for name, path in beside.items() if os.path.isfile(path)}


def _with_params(label: str, spec: Spec, values: Mapping[str, Any], folder: Path) -> Spec:
    try:
        return spec.with_params({**values, **_files(values, spec.maps, folder)})
    except SpecError as failure:
        found = failure.diagnostics[0]
        if misplaced := values.keys() & Study.model_fields.keys() - spec.params.keys():
            found = replace(found, hint=f"move {listing(misplaced)} above the first `[table]`")
        raise SpecError(replace(found, message=f"`[params]` on {label}: {found.message}")) from None


class _Planner:
    def __init__(self, study: Study, specs: Mapping[str, Spec], venue: Venue) -> None:
        self._study, self._specs, self._venue = study, specs, venue
        self._jobs: dict[str, Job] = {}
        self._notes: list[str] = []
        self._tried: set[str] = set()
        first = next(iter(specs.values()))
        self._evaluation, self._evaluation_key = plan_evaluation(study, first, venue)

    def plan(self, folder: Path) -> Plan:
        study = self._study
        seeds = list(
            range(study.seeds) if isinstance(study.seeds, int) else dict.fromkeys(study.seeds)
        )
        sizes = [len(swept_values(v)) for v in (*study.env.values(), *study.params.values())]
        ablated = {label: self._ablations(label, spec) for label, spec in self._specs.items()}
        count = (
            math.prod(sizes) * sum(map(len, ablated.values())) * len(study.algorithms) * len(seeds)
        )
        if count > limits.RUNS:
            raise ValueError(f"this study has {count:,} runs; the limit is {limits.RUNS:,}")
        rewards = list(self._rewards(ablated, folder))
        normalize = self._normalize([spec for _, spec, _ in rewards])
        learners = {
            name: settings_for(name, study.learners.get(name, {}), self._venue)
            for name in {*study.algorithms, *study.learners}
        }
        variants = []
        named = {variant_name(factors) or "the reward": spec for factors, spec, _ in rewards}
        for place, given in crossed("env", study.env):
            settled, env = self._venue.settle(named, given, folder)
            env = self._portable(env, folder)
            for (factors, _, changes), algorithm in itertools.product(
                rewards, dict.fromkeys(study.algorithms)
            ):
                spec = settled[variant_name(factors) or "the reward"]
                own = (
                    factors
                    | ({"algorithm": algorithm} if len(study.algorithms) > 1 else {})
                    | place
                )
                ids = [
                    self._train(spec, env, algorithm, learners[algorithm], seed, normalize)
                    for seed in seeds
                ]
                name = variant_name(own) or next(iter(self._specs))
                variants.append(Variant(name=name, factors=own, changes=changes, run_ids=ids))
            for baseline in dict.fromkeys(study.baselines):
                ids, name = (
                    [self._baseline(baseline, env)],
                    variant_name({"baseline": baseline, **place}),
                )
                variants.append(Variant(name=name, factors=place, baseline=baseline, run_ids=ids))
        described = self._evaluation.model_dump(include={"measure", "extra_measures"})
        described |= {"title": study.title, "preset": study.preset}
        results = Results.model_validate({**described, "variants": variants, "notes": self._notes})
        return Plan(results, self._jobs, self._venue)

    def _portable(self, env: dict[str, Any], folder: Path) -> dict[str, Any]:
        """The settings, tried once, with each file's text in the place of its path."""
        venue = self._venue
        files = _files(env, venue.world.file_settings if venue.world else (), folder)
        venue.make(env | files, 1 if is_batched(venue) else None, False).close()
        texts = {name: read_source(path, str(path)).text for name, path in files.items()}
        # A last line end tells a file of one line from a file's name.
        return env | {name: f"{text.rstrip()}\n" for name, text in texts.items()}

    def _ablations(self, label: str, spec: Spec) -> dict[str, Spec]:
        wanted = self._study.ablations
        if not wanted:
            return {"full": spec}
        self._notes += [
            f"{label}: {w.message}; {w.hint}" for w in forgotten_neutrals(spec._checked)
        ]
        known = {"full": spec, **spec.ablations()}
        for name in wanted if isinstance(wanted, list) else ():
            if name not in known:
                raise ValueError(f"{label} has no ablation `{name}`; {nearest_or_all(name, known)}")
        return {
            name: known[name] for name in ["full", *(wanted if isinstance(wanted, list) else known)]
        }

    def _rewards(
        self, ablated: Mapping[str, Mapping[str, Spec]], folder: Path
    ) -> Iterator[tuple[dict[str, str], Spec, list[str]]]:
        for label, base in self._specs.items():
            # A list is one value of a vector param; a list of lists sweeps it.
            params = {
                name: [value]
                if isinstance(base.params.get(name), tuple)
                and not isinstance(swept_values(value)[0], list)
                else value
                for name, value in self._study.params.items()
            }
            for swept, values in crossed("params", params):
                # Ablations come last, so that a sweep does not undo what one sets.
                changed = (
                    self._ablations_of(_with_params(label, base, values, folder), ablated[label])
                    if values
                    else ablated[label]
                )
                for ablation, spec in changed.items():
                    factors = {"reward": label} if len(self._specs) > 1 else {}
                    factors |= {"ablation": ablation} if self._study.ablations else {}
                    yield factors | swept, spec, differences(base._checked, spec._checked)

    @staticmethod
    def _ablations_of(spec: Spec, names: Mapping[str, Spec]) -> dict[str, Spec]:
        known = {"full": spec, **(spec.ablations() if len(names) > 1 else {})}
        return {name: known[name] for name in names}

    def _normalize(self, specs: list[Spec]) -> bool:
        """One choice for the whole study, or it would be a difference between the variants."""
        is_shaped = any(assemble(spec._checked.model).potentials for spec in specs)
        if is_shaped and self._study.normalize_reward:
            raise ValueError(
                "`normalize_reward` rescales and clips the reward, so that a potential could "
                "change the best policy; set it to false, or leave it out"
            )
        if is_shaped and self._study.normalize_reward is None:
            self._notes.append("Rewards are not normalised, since that would void a potential.")
        if any(spec.discount is None for spec in specs):
            self._notes.append(f"A spec with no `discount` is trained at γ = {DEFAULT_DISCOUNT}.")
        return not is_shaped and self._study.normalize_reward is not False

    def _train(
        self,
        spec: Spec,
        env: dict[str, Any],
        algorithm: str,
        learner: Mapping[str, Any],
        seed: int,
        normalize: bool,
    ) -> str:
        options = dict(learner)
        training = Training(
            spec=spec.source,
            algorithm=algorithm,
            seed=seed,
            steps=int(options.pop("steps", self._study.steps)),
            n_envs=int(options.pop("n_envs")),
            gamma=DEFAULT_DISCOUNT if spec.discount is None else spec.discount,
            normalize_reward=normalize,
            hyperparameters=options,
        )
        if (key := digest([algorithm, spec.inputs, env])) not in self._tried:
            self._tried.add(key)
            self._try(spec, env, training)
        return self._add(
            env, training.model_dump() | {"spec": reward_fingerprint(spec)}, training=training
        )

    def _try(self, spec: Spec, env: dict[str, Any], training: Training) -> None:
        """Building the learner shows a wrong setting, or an action space that it cannot take."""
        with closing(make_envs(spec, self._venue, env, training.n_envs)) as envs:
            try:
                make_model(training, envs)
            except (AssertionError, TypeError, ValueError, NotImplementedError) as failure:
                raise ValueError(f"{training.algorithm} cannot be set up: {failure}") from None

    def _baseline(self, name: str, env: dict[str, Any]) -> str:
        known = dict.fromkeys(
            [*(self._venue.world.baselines if self._venue.world else ()), "random"]
        )
        if name not in known:
            raise ValueError(f"there is no baseline `{name}`; {nearest_or_all(name, known)}")
        return self._add(env, name, baseline=name)

    def _add(self, env: dict[str, Any], identity: Any, **policy: Any) -> str:
        """The id's first part names the training, and its second the evaluation."""
        run_id = f"{digest([self._venue.env_id, env, identity])}-{self._evaluation_key}"
        job = Job(id=run_id, world=self._venue.name, env=env, evaluation=self._evaluation, **policy)
        self._jobs.setdefault(run_id, job)
        return run_id
