"""The TOML file that describes a study."""

import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from rewardlang.loading.imports import read_source
from rewardlang.loading.library import LIBRARY, locate
from rewardlang.rollouts.factories import look_in
from rewardlang.studies.factors import ALGORITHMS, is_swept, swept_values
from rewardlang.studies.results import Measure
from rewardlang.syntax.diagnostics import nearest_or_all

Count = Annotated[int, Field(ge=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
# A library study normalises the library's rewards. Anyone else's may hold shaping.
_FOR_ITS_OWN = object()
_SLIPS = {
    "\xa0": "there is a no-break space here; type a plain one",
    "[“”‘’]": 'these are curly quotes; type straight ones, `"`',
    "[−–]": "this is a typographic dash; type a plain minus sign, `-`",
    r"= *-?\d+,\d": "write decimals with a point, and thousands as in `400_000`",
    r"[=\[,] *-?(\.\d|\d+\.(?!\d))": "TOML needs a digit on each side of a point, as in `0.5`",
    r"\b(True|False)\b": "TOML writes `true` and `false`",
    r'"[^"]*\\': "write a path with `/`, or in single quotes",
    r"^[\w.]*[^\0-\x7f]\w* *=": "TOML needs quotes round a name with accents or Greek letters",
    r"= *\[?(?!true|false)[^\W\d]": "put text in quotes",
}


class _Written(str):
    """Text from a study file, which if it is a path starts from that file's folder."""

    folder: Path


def folder_of(value: Any) -> Path:
    return value.folder if isinstance(value, _Written) else Path()


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class EvaluationSection(_Section):
    episodes: Count = 100
    # Far from the training seeds, so that no episode is one that was trained on.
    seed: Seed = 1_000_000_000
    env: dict[str, Any] = {}


_TABLES: dict[str, type[BaseModel]] = {
    "measure": Measure,
    "extra_measures": Measure,
    "evaluation": EvaluationSection,
}


class Study(_Section):
    """`learners` has each algorithm's table. There, in `params` and in `env`, a list is swept."""

    title: str = ""
    world: str | Callable[..., Any] | None = None
    inputs: dict[str, Any] = {}
    rewards: Annotated[dict[str, str], Field(min_length=1)]
    ablations: bool | list[str] = False
    params: dict[str, Any] = {}
    env: dict[str, Any] = {}
    algorithms: Annotated[list[Literal["PPO", "A2C", "SAC", "DQN"]], Field(min_length=1)] = ["PPO"]
    baselines: list[str] = []
    seeds: Annotated[int, Field(ge=1, le=10_000)] | Annotated[list[Seed], Field(min_length=1)] = 3
    steps: Count = 400_000
    normalize_reward: bool | None = None
    normalize_observations: bool = False
    measure: Measure | None = None
    extra_measures: Annotated[list[Measure], Field(max_length=8)] = []
    evaluation: EvaluationSection = EvaluationSection()
    learners: dict[str, dict[str, Any]] = {}
    labels: dict[str, str] = {}
    preset: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_file_layout(cls, given: dict[str, Any]) -> dict[str, Any]:
        data = {key: value for key, value in given.items() if key not in ALGORITHMS}
        data["learners"] = {key: given[key] for key in ALGORITHMS if key in given}
        for key in ("rewards", "algorithms", "baselines"):
            if isinstance(data.get(key), str):
                data[key] = [data[key]]
        if isinstance(names := data.get("rewards"), list):
            stems = [Path(str(name)).name.removesuffix(".reward") for name in names]
            labels = stems if len(set(stems)) == len(stems) else map(str, names)
            data["rewards"] = dict(zip(labels, names, strict=True))
        if isinstance(data.get("steps"), float) and data["steps"].is_integer():
            data["steps"] = int(data["steps"])
        for key in ("params", "inputs", "labels"):
            if isinstance(data.get(key), Mapping):
                data[key] = _flat(data[key])
        return data

    @classmethod
    def of(cls, data: Mapping[str, Any], name: str) -> Self:
        if "learners" in data:
            raise ValueError(
                f"{name}: there is no key `learners`; a world's setting goes in `[env]`"
            )
        try:
            return cls.model_validate(dict(data))
        except ValidationError as failure:
            problems = {
                problem["loc"][:1]: _explain(problem) for problem in reversed(failure.errors())
            }
            raise ValueError(f"{name}: " + "\n  ".join(reversed(problems.values()))) from None


def read_study(name: str | Path, preset: str | None) -> tuple[Study, Path]:
    """The study with its preset applied, and the folder that its rewards are named from."""
    path = locate(name, suffix=".toml")
    data = _tables(path, [])
    presets = data.pop("presets", {})
    if not isinstance(presets, dict) or not all(isinstance(p, dict) for p in presets.values()):
        raise ValueError(f"{name}: a preset is a table, such as `[presets.quick]`")
    if (chosen := preset or data.get("preset")) is not None:
        if not isinstance(chosen, str) or chosen not in presets:
            hint = nearest_or_all(str(chosen), presets)
            raise ValueError(f"{name}: there is no preset `{chosen}`; {hint}")
        data = _merged(data, _sparing_sweeps(presets[chosen], data)) | {"preset": chosen}
    # One file gives all the rewards, since `extends` and presets replace them whole.
    named = data.get("rewards")
    names = named.values() if isinstance(named, dict) else swept_values(named or None)
    folder = folder_of(next(iter(names), None))
    if data.get("normalize_reward") is _FOR_ITS_OWN:
        data["normalize_reward"] = folder.resolve().is_relative_to(LIBRARY.resolve()) or None
    inputs = _flat(data["inputs"]) if isinstance(data.get("inputs"), dict) else {}
    for function in (data.get("world"), *inputs.values()):
        look_in(folder_of(function), function, is_first=True)
    return Study.of({"title": path.stem, **data}, str(name)), folder


def _sparing_sweeps(preset: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
    """What a study sweeps is its question, which a preset overrides only with another sweep."""
    spared = dict(preset)
    for name in ("env", "evaluation", *ALGORITHMS):
        if isinstance(over := preset.get(name), dict) and isinstance(own := data.get(name), dict):
            kept = {k: v for k, v in over.items() if is_swept(k, v) or not is_swept(k, own.get(k))}
            spared[name] = _sparing_sweeps(kept, own)
    return spared


def _tables(path: Path, chain: list[Path]) -> dict[str, Any]:
    if path.resolve() in chain or len(chain) > 20:
        raise ValueError(f"{path}: `extends` goes round in a circle")
    text = read_source(path, str(path)).text
    try:
        data: dict[str, Any] = _placed(tomllib.loads(text), path.parent)
    except (tomllib.TOMLDecodeError, RecursionError) as failure:
        raise ValueError(f"{path} is not valid TOML: {failure}{_cause(text, failure)}") from None
    if path.resolve().is_relative_to(LIBRARY.resolve()) and data.get("normalize_reward") is True:
        data["normalize_reward"] = _FOR_ITS_OWN
    if "extends" not in data:
        return data
    base = locate(str(data.pop("extends")), path.parent, ".toml")
    return _merged(_tables(base, [*chain, path.resolve()]), data)


def _placed(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _placed(part, folder) for key, part in value.items()}
    if isinstance(value, list):
        return [_placed(part, folder) for part in value]
    if isinstance(value, str):
        value = _Written(value)
        value.folder = folder
    return value


def _cause(text: str, failure: Exception) -> str:
    """The line that tomllib gives only the number of, and what is probably wrong with it."""
    if not (place := re.search(r"at line (\d+)", str(failure))):
        return ""
    line = text.split("\n")[int(place[1]) - 1].strip()
    hints = (f"\n  hint: {hint}" for slip, hint in _SLIPS.items() if re.search(slip, line))
    return f"\n  {line[:200]}{next(hints, '')}"


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        is_table = isinstance(value, dict) and isinstance(base.get(key), dict) and key != "rewards"
        merged[key] = _merged(base[key], value) if is_table else value
    return merged


def _flat(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """TOML reads `health.weight = 1` as a table."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= (
            _flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
        )
    return flat


def _explain(problem: Any) -> str:
    section, *rest = problem["loc"]
    within = [part for part in rest if isinstance(part, str)]
    key = ".".join([section, *within[:1]]) if section in {*_TABLES, "labels"} else section
    if problem["type"] == "extra_forbidden":
        known = {*Study.model_fields, *ALGORITHMS, "extends", "presets"} - {"learners"}
        names = _TABLES[section].model_fields if rest else sorted(known)
        return f"there is no key `{key}`; {nearest_or_all(problem['loc'][-1], names)}"
    if problem["type"] == "missing":
        return f'`{key}` is missing, as in `rewards = ["my.reward"]`'
    key = rest[0] if section == "learners" else key
    return f"`{key}`: {problem['msg'].lower()[:1]}{problem['msg'][1:]}, not {problem['input']!r}"
