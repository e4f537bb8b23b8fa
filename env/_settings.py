"""Settings of a world, with mistakes reported in one line."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

_CONSTRUCTOR_ARGUMENTS = ("reward", "render_mode", "autoreset_mode", "progress")


class WorldSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        """The settings, or a plain ValueError that names each one that is wrong."""
        try:
            return cls(**values)
        except ValidationError as error:
            problems = (_describe(problem, cls.model_fields) for problem in error.errors())
            raise ValueError("; ".join(problems)) from None


def _describe(problem: ErrorDetails, names: Iterable[str]) -> str:
    message = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if not problem["loc"]:
        return message
    name = str(problem["loc"][0])
    if problem["type"] != "extra_forbidden":
        return f"{name} {message}, got {problem['input']!r}"
    nearest = get_close_matches(name, [*names, *_CONSTRUCTOR_ARGUMENTS], n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"there are: {', '.join(names)}"
    return f"unknown setting {name!r} ({hint})"
