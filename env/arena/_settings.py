"""The arena's settings."""

import unicodedata
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from .._settings import WorldSettings
from ._layout import GOAL, START


def _check_pits(pits: str) -> str:
    letters = unicodedata.normalize("NFC", pits)
    if letters and (not letters.isalpha() or START in letters or GOAL in letters):
        raise ValueError(f"should be letters other than {START} and {GOAL}, such as 'L' or 'LW'")
    return letters


class Settings(WorldSettings):
    # It is checked beside the spec's map.
    maze: Any = None
    slip: Annotated[float, Field(ge=0, le=1)] = 0.0
    pits: Annotated[str, AfterValidator(_check_pits)] = ""
    time_limit: Annotated[int, Field(ge=1, lt=2**31)] = 200
    observation: Literal["cell", "position"] = "cell"
