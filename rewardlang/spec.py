"""The public `Spec`: a thin facade over the stages of the compiler."""

import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rewardlang.extras import requiring
from rewardlang.fields import Grid
from rewardlang.ir.components import BUILT_IN_INPUTS
from rewardlang.loading.imports import read_source
from rewardlang.loading.library import locate
from rewardlang.runtime.reward import Reward
from rewardlang.semantics.checker import Checked, check
from rewardlang.syntax.source import Source
from rewardlang.variants import ablations, edits, potentials

# What a spec with no `discount` is trained and solved at.
DEFAULT_DISCOUNT = 0.99


class Spec:
    """A checked reward. Immutable; equal to any spec that differs only in comments and layout."""

    __slots__ = ("checked", "model")

    def __init__(self, checked: Checked) -> None:
        """Use `load` or `parse`. `checked` and `model` are for the package's own use."""
        self.checked, self.model = checked, checked.model

    @property
    def source(self) -> str:
        """Text that parses back to an equal spec, anywhere: imports and maps are written out."""
        return self.checked.text

    @property
    def world(self) -> str | None:
        """The name of the spec's world, or its Gymnasium id."""
        return self.model.world

    @property
    def discount(self) -> float | None:
        return self.model.discount

    @property
    def params(self) -> dict[str, float | tuple[float, ...]]:
        return self.model.param_values

    @property
    def maps(self) -> dict[str, Grid]:
        return dict(self.model.maps)

    @property
    def fields(self) -> dict[str, NDArray[np.float64]]:
        """Each field's read-only array, of its map's shape and NaN at the walls."""
        return {name: f.values.array.view() for name, f in self.model.fields.items()}

    @property
    def inputs(self) -> dict[str, str]:
        """The flat name and the type of each declared input."""
        return {
            name: f"{declared.type} per row" if declared.table else str(declared.type)
            for name, declared in self.model.inputs.items()
            if name not in BUILT_IN_INPUTS
        }

    @property
    def terms(self) -> tuple[str, ...]:
        """The path of each term and potential."""
        return tuple(path for part in self.model.components for path in part.leaves)

    def compile(
        self, backend: str = "numpy", *, metrics: bool = False, check_finite: bool | None = None
    ) -> Reward:
        """With `metrics`, each `step` also leaves the spec's metrics in `state.metrics`.

        `check_finite` is on by default, but not on torch or JAX, where it waits for the device.
        """
        if backend == "jax":
            with requiring("jax"):
                from rewardlang.runtime.jax_reward import JaxReward
            return JaxReward(self.checked, backend, metrics, bool(check_finite))
        if backend != "torch":
            return Reward(self.checked, backend, metrics, check_finite in (None, True))
        with requiring("torch"):
            from rewardlang.runtime.torch_reward import TorchReward
        return TorchReward(self.checked, backend, metrics, bool(check_finite))

    def with_params(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "Spec":
        """A variant with other values for params, `"PATH.weight"`, `discount` or maps.

        A map takes a `Grid`, a path, a name in the library, or rows of text.
        """
        return Spec(edits.with_params(self.checked, {**(values or {}), **named}))

    def without(self, *paths: str) -> "Spec":
        """A variant with these terms, groups, blends or potentials dropped."""
        return Spec(edits.without(self.checked, paths))

    def as_potential(self, path: str) -> "Spec":
        """A variant in which this term, which must read only state, is a potential instead."""
        return Spec(potentials.as_potential(self.checked, path))

    def ablations(self) -> dict[str, "Spec"]:
        """`no_NAME` for each term, group, blend and potential, and the declared ablations."""
        return dict(_specs(ablations.ablations(self.checked)))

    def leave_one_out(self) -> Iterator[tuple[str, "Spec"]]:
        """`no_NAME` for each term and potential."""
        return _specs(ablations.leave_one_out(self.checked))

    def only_one(self) -> Iterator[tuple[str, "Spec"]]:
        """`only_NAME` for each term and potential."""
        return _specs(ablations.only_one(self.checked))

    def subsets(self) -> Iterator[tuple[str, "Spec"]]:
        """`only_A+B` for each non-empty subset of the terms and potentials."""
        return _specs(ablations.subsets(self.checked))

    def grid(
        self, values: Mapping[str, Iterable[Any]] | None = None, /, **named: Iterable[Any]
    ) -> Iterator[tuple[str, "Spec"]]:
        """`a=1,b=2` for each combination of values, which are as for `with_params`."""
        return _specs(ablations.grid(self.checked, {**(values or {}), **named}))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Spec):
            return NotImplemented
        return self.model == other.model

    def __hash__(self) -> int:
        return hash((self.model.components, self.model.dropped))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.source, self.checked.name)

    def __deepcopy__(self, memo: object) -> "Spec":
        return self

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        kept = (path for path in self.terms if path not in self.model.dropped)
        return f"<Spec {self.checked.name}: {', '.join(kept)}>"

    def _repr_html_(self) -> str:
        """The table that a notebook shows."""
        from rewardlang.analysis.display.summary import as_html

        return as_html(self.checked)


SpecLike = Spec | str | os.PathLike[str]
_NOT_SPECS = {
    ".map": 'a map; a spec reads one with `map NAME = "FILE"`',
    ".toml": "a study; run it with `rewardlang study`",
}


def parse(text: str) -> Spec:
    """Check the text of a spec. Its imports are relative to the working directory."""
    if not isinstance(text, str):
        raise TypeError(f"`parse` takes a str, not {type(text).__name__}; `load` takes a path")
    return Spec(check(Source.from_text(text)))


def load(spec: SpecLike) -> Spec:
    """Check a `.reward` file, given its path or its name in the library."""
    if isinstance(spec, Spec):
        return spec
    if isinstance(spec, str) and "\n" in spec:
        raise ValueError("this is the text of a spec, not a path: use `rewardlang.parse`")
    path = locate(spec)
    if kind := _NOT_SPECS.get(path.suffix.lower()):
        raise ValueError(f"{os.fspath(spec)} is not a spec, but {kind}")
    return Spec(check(read_source(path, os.fspath(spec))))


def load_under(spec: SpecLike, settings: Mapping[str, Any] | None) -> Spec:
    """With the assumptions that its world makes under these settings."""
    return Spec(load(spec).checked.under(settings)) if settings else load(spec)


def _restore(text: str, name: str) -> Spec:
    """Stored pickles name this function."""
    return Spec(check(Source(text, name)))


def _specs(variants: ablations.Variants) -> Iterator[tuple[str, Spec]]:
    return ((name, Spec(checked)) for name, checked in variants)
