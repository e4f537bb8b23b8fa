"""What the `run.json` beside a study's model says of the environment that it was evaluated in."""

import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ValidationError

from rewardlang.rollouts.policies import PolicyLike

RUN = "run.json"


class ModelRun(NamedTuple):
    """`world` is what the run's specs name, or else `factory`. Functions are `module:name`."""

    path: Path
    world: str
    factory: str | None
    settings: dict[str, Any]
    inputs: dict[str, str]


# The few fields of `studies.results.Run` that say where it was played.
class _Functions(BaseModel):
    factory: str | None = None
    inputs: dict[str, str] = {}


class _Evaluation(BaseModel):
    env: dict[str, Any] = {}


class _Job(BaseModel):
    world: str
    env: dict[str, Any]
    evaluation: _Evaluation
    functions: _Functions | None = None


class _Run(BaseModel):
    format: Literal[1]
    job: _Job


def run_of(policy: PolicyLike) -> ModelRun | None:
    """None for any policy but a model in the folder of its run."""
    if not isinstance(policy, str | os.PathLike) or Path(policy).name != "model.zip":
        return None
    path = Path(policy).with_name(RUN)
    if not path.is_file():
        return None
    try:
        job = _Run.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf")).job
    except ValidationError:
        if not path.with_name("spec.reward").exists():
            return None  # Another tool's file of that name.
        raise ValueError(
            f"{path} is damaged, or is from a newer rewardlang, so the model's settings are not "
            "known; copy the model to another folder, and give them with --world and --env"
        ) from None
    own = job.functions or _Functions()
    return ModelRun(path, job.world, own.factory, job.env | job.evaluation.env, own.inputs)
