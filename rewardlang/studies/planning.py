"""Crosses a study's factors into variants and runs, refusing whatever could not run."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rewardlang import limits
from rewardlang.ir.formulas import assemble
from rewardlang.loading.imports import read_source
from rewardlang.loading.library import locate
from rewardlang.rollouts.saved_policy import outline
from rewardlang.rollouts.simulators import Simulator, find_simulator, shared_simulator, with_inputs
from rewardlang.spec import DEFAULT_DISCOUNT, Spec, load
from rewardlang.studies.factors import crossed, is_setting, is_swept, swept_values, variant_name
from rewardlang.studies.fingerprint import digest, reward_fingerprint
from rewardlang.studies.functions import remember
from rewardlang.studies.learners.algorithms import (
    has_offset_actions,
    is_batched,
    make_envs,
    make_model,
    settings_for,
)
from rewardlang.studies.measures import measure_names, plan_evaluation
from rewardlang.studies.provenance import Provenance, file_digest
from rewardlang.studies.results import Job, Results, Training, Variant
from rewardlang.studies.study_file import Study, folder_of
from rewardlang.syntax.diagnostics import SpecError, listing, nearest_or_all
from rewardlang.variants.ablations import forgotten_neutrals
from rewardlang.variants.edits import differences
from rewardlang.wrappers.mazes import MAZE


@dataclass
class StudyPlan:
    """Variants that come to the same thing share their jobs."""

    results: Results
    provenance: Provenance
    simulator: Simulator
    jobs: dict[str, Job] = field(default_factory=dict)
    # By each job's id: what its environment is made from, and the fingerprint of its reward.
    records: dict[str, dict[str, str]] = field(default_factory=dict)
    rewards: dict[str, str] = field(default_factory=dict)
    # The jobs whose discrete actions do not start at 0.
    offset: set[str] = field(default_factory=set)
    # The study does not say whether to normalise, and declares no potential.
    may_normalize: bool = False


def plan(study: Study, folder: Path, specs: Mapping[str, Spec] | None = None) -> StudyPlan:
    """`specs` are the study's rewards, if they are loaded already, and else are in `folder`."""
    chosen = find_simulator(study.world) if study.world else None
    specs = specs or {label: load(locate(name, folder)) for label, name in study.rewards.items()}
    simulator = with_inputs(shared_simulator(specs, chosen), study.inputs, specs.values())
    return _Planner(study, specs, simulator).plan()


def _files(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Path]:
    """Those of the named values that are the path of a file, from the study file that has them."""
    beside = {name: folder_of(values[name]) / str(values[name]) for name in names if name in values}
    return {name: path for name, path in beside.items() if os.path.isfile(path)}


def _as_sweeps(learner: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {key: value if is_swept(key, value) else [value] for key, value in learner.items()}


def _check_labels(study: Study, first: Spec, results: Results) -> None:
    tables = {"params": study.params, "env": study.env | study.evaluation.env, **study.learners}
    tables["training"] = {key: study.env[key] for key in study.evaluation.env if key in study.env}
    known = [
        *("reward", "ablation", "algorithm"),
        *(f"{section}.{key}" for section, table in tables.items() for key in table),
        *measure_names(first),
        *(measure.column for measure in (results.measure, *results.extra_measures)),
    ]
    measures = results.measure, *results.extra_measures
    for key in study.labels:
        if len(both := {measure.column for measure in measures if measure.of == key}) > 1:
            raise ValueError(f"`[labels]`: `{key}` is measured twice; name {listing(sorted(both))}")
        if key not in known:
            full = [name for name in known if name.partition(".")[2] == key]
            hint = f"did you mean `{full[0]}`?" if full else nearest_or_all(key, known)
            raise ValueError(f"`[labels]`: this study has no factor or measure `{key}`; {hint}")


def _with_params(label: str, spec: Spec, values: Mapping[str, Any]) -> Spec:
    try:
        return spec.with_params({**values, **_files(values, spec.maps)})
    except SpecError as failure:
        found = failure.diagnostics[0]
        if misplaced := values.keys() & Study.model_fields.keys() - spec.params.keys():
            found = replace(found, hint=f"move {listing(misplaced)} above the first `[table]`")
        raise SpecError(replace(found, message=f"`[params]` on {label}: {found.message}")) from None


class _Setting(NamedTuple):
    """`env` is that of training, and `changes` is what the evaluation has otherwise."""

    factors: dict[str, str]
    specs: dict[str, Spec]
    env: dict[str, Any]
    changes: dict[str, Any]


class _Planner:
    def __init__(self, study: Study, specs: Mapping[str, Spec], simulator: Simulator) -> None:
        self._study, self._specs, self._simulator = study, specs, simulator
        # For each learner that has been tried, whether its actions are offset.
        self._tried: dict[str, bool] = {}
        first = next(iter(specs.values()))
        self._evaluation, self._evaluation_key = plan_evaluation(study, first, simulator)
        measures = self._evaluation.model_dump(include={"measure", "extra_measures"})
        named = study.model_dump(include={"title", "preset", "labels"})
        results = Results(variants=[], **named, **measures)
        self._plan, self._notes = (
            StudyPlan(results, Provenance(simulator), simulator),
            results.notes,
        )
        code = self._plan.provenance.code
        self._functions = remember(simulator, code) if simulator.functions else None

    def plan(self) -> StudyPlan:
        study, variants = self._study, self._plan.results.variants
        seeds = range(study.seeds) if isinstance(study.seeds, int) else dict.fromkeys(study.seeds)
        tables = study.env, study.evaluation.env, study.params
        sizes = [len(swept_values(value)) for table in tables for value in table.values()]
        ablated = {label: self._ablations(label, spec) for label, spec in self._specs.items()}
        swept = {name: _as_sweeps(study.learners.get(name, {})) for name in study.algorithms}
        sizes += [sum(math.prod(map(len, table.values())) for table in swept.values())]
        sizes += [sum(map(len, ablated.values())), len(seeds)]
        if (count := math.prod(sizes)) > limits.RUNS:
            raise ValueError(f"this study has {count:,} runs; the limit is {limits.RUNS:,}")
        for label, spec in self._specs.items() if study.ablations else ():
            found = forgotten_neutrals(spec.checked)
            self._notes += [f"{label}: {warning.message}; {warning.hint}" for warning in found]
        rewards = list(self._rewards(ablated))
        may_normalize = self._may_normalize([spec for _, spec, _ in rewards])
        learners = list(self._learners())
        named = {variant_name(factors) or "the reward": spec for factors, spec, _ in rewards}
        played = set[str]()
        for setting in self._settings(named):
            for (factors, _, changes), (chosen, algorithm, learner) in product(rewards, learners):
                spec = setting.specs[variant_name(factors) or "the reward"]
                own = factors | chosen | setting.factors
                train = partial(self._train, spec, setting, algorithm, learner)
                ids = [train(seed, may_normalize) for seed in seeds]
                name = variant_name(own) or next(iter(self._specs))
                variants.append(Variant(name=name, factors=own, changes=changes, run_ids=ids))
            place = {key: value for key, value in setting.factors.items() if is_setting(key)}
            for baseline in study.baselines:
                if (name := variant_name({"baseline": baseline, **place})) in played:
                    continue
                played.add(name)
                ids = [self._baseline(baseline, setting.env | setting.changes)]
                variants.append(Variant(name=name, factors=place, baseline=baseline, run_ids=ids))
        for name, uses in Counter(variant.name for variant in variants).items():
            if uses > 1:
                raise ValueError(
                    f"two of this study's variants or baselines are called `{name}`; give the "
                    'reward another name, as in `rewards = { mine = "FILE" }`'
                )
        # Last, so that a factor's misspelt name is not blamed on its label.
        _check_labels(study, next(iter(self._specs.values())), self._plan.results)
        self._plan.provenance.ignore_own_changes()
        return replace(self._plan, may_normalize=may_normalize and not study.normalize_reward)

    def _learners(self) -> Iterator[tuple[dict[str, str], str, dict[str, Any]]]:
        """Each with its factors. The table of an algorithm that is not used is only checked."""
        study = self._study
        for name in dict.fromkeys([*study.algorithms, *study.learners]):
            for swept, given in crossed(name, _as_sweeps(study.learners.get(name, {}))):
                learner = settings_for(name, given, self._simulator)
                if name not in study.algorithms:
                    break
                yield ({"algorithm": name} if study.algorithms[1:] else {}) | swept, name, learner

    def _settings(self, specs: Mapping[str, Spec]) -> Iterator[_Setting]:
        """A setting is named by where it is evaluated, since that is what scores depend on."""
        others = self._study.evaluation.env
        if others:
            self._notes.append(
                f"Policies are evaluated with {listing(others)} as `[evaluation.env]` says, "
                "whatever they were trained with."
            )
        for place, given in crossed("env", self._study.env):
            settled, env = self._settled(specs, given)
            replaced = {k: v for k, v in place.items() if k.removeprefix("env.") in others}
            kept = {key: value for key, value in place.items() if key not in replaced}
            trained = {"training" + key.removeprefix("env"): v for key, v in replaced.items()}
            for evaluated, other in crossed("env", others):
                there = self._settled(specs, given | other)[1] if other else env
                changes = {k: v for k, v in there.items() if k not in env or env[k] != v}
                yield _Setting(kept | evaluated | trained, settled, env, changes)

    def _settled(
        self, specs: Mapping[str, Spec], given: Mapping[str, Any]
    ) -> tuple[dict[str, Spec], dict[str, Any]]:
        settled, env = self._simulator.settle(specs, given, folder_of(given.get(MAZE)))
        return settled, self._portable(env)

    def _portable(self, env: dict[str, Any]) -> dict[str, Any]:
        """The settings, tried once, with each file's text in the place of its path."""
        simulator = self._simulator
        files = _files(env, simulator.world.file_settings if simulator.world else ())
        simulator.make(_found(env) | files, 1 if is_batched(simulator) else None, False).close()
        texts = {name: read_source(path, str(path)).text for name, path in files.items()}
        # A last line end tells a file of one line from a file's name.
        return env | {name: f"{text.rstrip()}\n" for name, text in texts.items()}

    def _ablations(self, label: str, spec: Spec) -> dict[str, Spec]:
        wanted = self._study.ablations
        if not wanted:
            return {"full": spec}
        known = spec.ablations()
        if "full" in known and (wanted is True or "full" in wanted):
            raise ValueError(
                f"{label} has an ablation `full`, which is a study's name for the unablated spec; "
                "rename the ablation"
            )
        known["full"] = spec
        names = ["full", *(wanted if isinstance(wanted, list) else known)]
        for name in names:
            if name not in known:
                raise ValueError(f"{label} has no ablation `{name}`; {nearest_or_all(name, known)}")
        return {name: known[name] for name in names}

    def _rewards(
        self, ablated: Mapping[str, Mapping[str, Spec]]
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
                own = self._ablations(label, _with_params(label, base, values)) if values else {}
                for ablation, spec in (own or ablated[label]).items():
                    factors = {"reward": label} if len(self._specs) > 1 else {}
                    factors |= {"ablation": ablation} if self._study.ablations else {}
                    yield factors | swept, spec, differences(base.checked, spec.checked)

    def _may_normalize(self, specs: list[Spec]) -> bool:
        """One choice for the whole study, or it would be a difference between the variants."""
        is_shaped = any(assemble(spec.model).potentials for spec in specs)
        if is_shaped and self._study.normalize_reward:
            raise ValueError(
                "`normalize_reward` rescales and clips the reward, so that a potential could "
                "change the best policy; set it to false, or leave it out"
            )
        if self._study.normalize_reward:
            self._notes.append(
                "Rewards are normalised and clipped, as the study asks, so shaping that is written "
                "as a term can change the best policy."
            )
        if any(spec.discount is None for spec in specs):
            self._notes.append(f"A spec with no `discount` is trained at γ = {DEFAULT_DISCOUNT}.")
        return not is_shaped and self._study.normalize_reward is not False

    def _train(
        self,
        spec: Spec,
        setting: _Setting,
        algorithm: str,
        learner: Mapping[str, Any],
        seed: int,
        may_normalize: bool,
    ) -> str:
        options, env = dict(learner), setting.env
        training = Training(
            spec=spec.source,
            algorithm=algorithm,
            seed=seed,
            steps=int(options.pop("steps", self._study.steps)),
            n_envs=int(options.pop("n_envs")),
            gamma=DEFAULT_DISCOUNT if spec.discount is None else spec.discount,
            normalize_reward=bool(self._study.normalize_reward),
            normalize_observations=self._study.normalize_observations,
            hyperparameters=options,
        )
        if (
            key := digest([algorithm, learner, spec.inputs, env, setting.changes])
        ) not in self._tried:
            self._require_same_spaces(setting)
            self._tried[key] = self._try(spec, env, training)
        # A study that does not say whether to normalise has the ids of one that does.
        reward = reward_fingerprint(spec)
        identity = training.model_dump() | {"spec": reward, "normalize_reward": may_normalize}
        if not training.normalize_observations:  # Runs that were stored without it keep their ids.
            del identity["normalize_observations"]
        run_id = self._add(env, identity, setting.changes, training=training)
        self._plan.rewards[run_id] = reward
        self._plan.offset.update([run_id] * self._tried[key])
        return run_id

    def _require_same_spaces(self, setting: _Setting) -> None:
        if not setting.changes:
            return
        make = partial(self._simulator.make, size=None, is_drawn=False)
        with (
            closing(make(_found(setting.env))) as trained,
            closing(make(_found(setting.env | setting.changes))) as other,
        ):
            for kind in ("observation", "action"):
                own, given = (getattr(env, f"{kind}_space") for env in (trained, other))
                # Observations may have other bounds, but an action must mean what it did.
                if own != given if kind == "action" else outline(own) != outline(given):
                    where = variant_name(setting.factors)
                    raise ValueError(
                        f"a policy cannot be evaluated{f' with {where}' * bool(where)}: it is "
                        f"trained on {kind}s in {own}, and {listing(setting.changes)} in "
                        f"`[evaluation.env]` makes them {given}. Choose {kind}s that do "
                        "not depend on that, or sweep it in `[env]` to train in each setting"
                    )

    def _try(self, spec: Spec, env: dict[str, Any], training: Training) -> bool:
        """Building the learner shows a wrong setting, or a space that it cannot take."""
        with closing(make_envs(spec, self._simulator, _found(env), training.n_envs)) as envs:
            if self._simulator.inputs:  # So that a faulty function stops the study at once.
                envs.reset()
                envs.step(np.array([envs.action_space.sample()] * envs.num_envs))
            try:
                make_model(training, envs)
            except (AssertionError, TypeError, ValueError, RuntimeError) as failure:
                raise ValueError(f"{training.algorithm} cannot be set up: {failure}") from None
            return has_offset_actions(envs)

    def _baseline(self, name: str, env: dict[str, Any]) -> str:
        if name not in (known := self._simulator.baselines):
            raise ValueError(f"there is no baseline `{name}`; {nearest_or_all(name, known)}")
        return self._add(env, name, {}, baseline=name)

    def _add(
        self, env: dict[str, Any], identity: Any, changes: dict[str, Any], **policy: Any
    ) -> str:
        """The id's first part names the training, and its second the evaluation."""
        simulator, functions = self._simulator, self._functions
        code = [functions.code] if functions else []
        key = self._evaluation_key
        if changes:
            key = digest([key, changes, *map(file_digest, _data_files(changes).values())])
        run_id = f"{digest([simulator.env_id, env, identity, *code])}-{key}"
        if run_id in self._plan.jobs:
            return run_id
        env = _found(env)
        world = simulator.env_id if simulator.factory else simulator.name
        job = Job(
            id=run_id,
            world=world,
            env=env,
            functions=functions,
            evaluation=self._evaluation.replace(env=_found(changes)),
            **policy,
        )
        try:
            job.model_dump_json()
        except ValueError as failure:
            raise ValueError(
                f"a run's settings are stored, so they must be numbers, text, lists or tables "
                f"({failure}); give an environment anything else in the function that makes it"
            ) from None
        digests = {name: file_digest(path) for name, path in _data_files(env).items()}
        files = {f"the file that `{name}` names": found for name, found in digests.items() if found}
        self._plan.jobs[run_id] = job
        self._plan.records[run_id] = self._plan.provenance.record | files
        return run_id


def _data_files(env: Mapping[str, Any]) -> dict[str, Path]:
    """A bare word is no path, even if a file happens to have that name."""
    names = (name for name, value in env.items() if isinstance(value, str | os.PathLike))
    return {name: path for name, path in _files(env, names).items() if path.suffix}


def _found(env: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with a path that leads from the study file made to lead from anywhere."""
    moved = {
        name: str(path.absolute())
        for name, path in _data_files(env).items()
        if path.resolve() != Path(env[name]).resolve()
    }
    return {name: str(v) if isinstance(v, str) else v for name, v in env.items()} | moved
