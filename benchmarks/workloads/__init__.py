"""Three rewards, each as a spec and as four versions written by hand, which check nothing.

Each module has `SPEC`, `inputs(batch, rng)`, and these functions of the inputs:
`idiomatic` numpy, `tuned` numpy, a `fused` numba loop with fastmath, and `eager` torch.
"""

import numpy as np
import torch

from . import locomotion, pairwise, potential_field

WORKLOADS = {"Potential field": potential_field, "Locomotion": locomotion, "Pairwise": pairwise}


def as_tensors(arrays):
    return {name: torch.from_numpy(v) if np.ndim(v) else v for name, v in arrays.items()}
