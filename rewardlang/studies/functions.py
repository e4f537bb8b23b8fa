"""A study's factory and input functions. A run's file names them, and a worker is sent them."""

import pickle
import sys
from collections.abc import Iterable
from typing import Any

from gymnasium.vector.utils import CloudpickleWrapper

from rewardlang.rollouts.simulators import Simulator, find_simulator, with_inputs
from rewardlang.studies.results import Functions, Job
from rewardlang.wrappers.functions import InputFunction, as_function

# By the digest of their code, since a lambda cannot be found by its name.
_known: dict[tuple[str, str], Simulator] = {}


def remember(simulator: Simulator, code: str) -> Functions:
    _known[simulator.env_id, code] = simulator
    factory = simulator.name if simulator.factory else None
    return Functions(factory=factory, inputs=simulator.input_names, code=code)


def simulator_of(job: Job) -> Simulator:
    if not (own := job.functions):
        return find_simulator(job.world)
    env_id = job.world if own.factory else find_simulator(job.world).env_id
    if known := _known.get((env_id, own.code)):
        return known
    return with_inputs(find_simulator(own.factory or job.world), own.inputs)._replace(env_id=env_id)


def packed(simulator: Simulator) -> bytes:
    """Opened only once the worker knows where the modules are."""
    for label, function in simulator.functions.items():
        try:
            _pickled(function)
        except Exception as failure:  # Pickling can raise anything.
            raise ValueError(
                f"{label} cannot be sent to a worker ({failure}); define it at the top of a "
                "module, and give it as `module:name`"
            ) from failure
    # A worker has another `__main__`, so it could not find a function there by its name.
    inputs = {k: InputFunction(k, as_function(f.given, k)) for k, f in simulator.inputs.items()}
    return _pickled(simulator._replace(world=None, inputs=inputs))


def unpack(job: Job, functions: bytes) -> None:
    assert job.functions is not None
    try:
        simulator: Simulator = pickle.loads(functions).fn
    except Exception as failure:  # Unpickling can raise anything.
        names = ", ".join(filter(None, [job.functions.factory, *job.functions.inputs.values()]))
        raise ValueError(
            f"the worker cannot load {names}: {failure}; without a shared disk, install the "
            "module on the workers"
        ) from failure
    world = None if simulator.factory else find_simulator(job.world).world
    remember(simulator._replace(world=world), job.functions.code)


def search_too(folders: Iterable[str]) -> None:
    """The caller's own, which a worker with a shared disk can import from."""
    sys.path += [folder for folder in folders if folder not in sys.path]


def _pickled(value: Any) -> bytes:
    return pickle.dumps(CloudpickleWrapper(value))
