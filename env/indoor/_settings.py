"""The household's settings. The defaults are illustrative: none is fitted to data."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from rewardlang.fields import Grid

from .._settings import WorldSettings

MINUTES_A_DAY = 24 * 60

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e12)]
Positive = Annotated[float, Field(ge=1e-6, le=1e12)]
Rate = Annotated[float, Field(ge=0, le=1e6)]
Hour = Annotated[float, Field(ge=0, le=24)]
Metres = Annotated[float, Field(ge=0.1, le=50)]


class Need(WorldSettings):
    """It arises at `rate` an hour, and faster in each (from, to, extra rate) of its `routine`."""

    rate: Rate
    routine: list[tuple[Hour, Hour, Rate]]
    minutes: Positive
    patience: Positive


# From the most urgent down, as inputs.reward declares them.
NEEDS = {
    "bathroom": Need(rate=0.05, routine=[(7, 23, 0.3)], minutes=5, patience=60),
    "food": Need(rate=0.02, routine=[(7, 8, 2), (12, 13, 2), (18, 19, 2)], minutes=20, patience=90),
    "sleep": Need(rate=0.01, routine=[(23, 6, 6)], minutes=90, patience=60),
    "leisure": Need(rate=0.02, routine=[(9, 18, 0.3), (19, 23, 1)], minutes=45, patience=60),
}


class Settings(WorldSettings):
    layout: Any = "flat"
    cell_size: Metres = 1.0
    ceiling: Metres = 2.5
    residents: Annotated[int, Field(ge=1, le=64)] = 3
    learners: Literal["one", "all"] = "one"
    observation: Literal["basic", "aware"] = "basic"
    days: Annotated[float, Field(gt=0, le=3650)] = 14.0
    step_minutes: Annotated[int, Field(ge=1, le=60)] = 10
    needs: dict[str, Need] = NEEDS
    wander_minutes: Positive = 30.0

    index_case: Literal["housemate", "learner", "anyone", "nobody"] | None = None
    index_days: Amount = 0.0
    peak_day: Amount = 5.5
    spread_days: Positive = 1.0
    detection_day: Amount = 3.0
    symptom_day: Amount = 5.0
    recovery_day: Amount = 10.0
    memory_minutes: Positive = 60.0

    emission: Amount = 1000.0
    least_width: Metres = 0.3
    peak_width: Metres = 1.5
    diffusivity: Rate = 20.0
    door_openness: Share = 0.5
    decay: Rate = 0.6
    breathing: Rate = 0.5
    infectious_dose: Positive = 250.0

    ventilation: Rate = 0.5
    room_ventilation: dict[str, Rate] = {}  # noqa: RUF012
    masks: Literal["nobody", "infected", "everyone"] = "nobody"
    mask_outward: Share = 0.6
    mask_inward: Share = 0.4
    shifts: Annotated[int, Field(ge=1, le=64)] = 1
    shift_minutes: Annotated[int, Field(ge=1, le=MINUTES_A_DAY)] = 60
    isolation: bool = False

    @property
    def steps(self) -> int:
        return max(1, round(self.days * MINUTES_A_DAY / self.step_minutes))

    @model_validator(mode="before")
    @classmethod
    def _scale_as_the_grid(cls, given: dict[str, Any]) -> dict[str, Any]:
        layout = given.get("layout")
        return {"cell_size": layout.cell_size, **given} if isinstance(layout, Grid) else given

    @field_validator("layout")
    @classmethod
    def _check_layout(cls, layout: Any) -> Any:
        if not isinstance(layout, str | Path | Grid):
            raise ValueError("should be a name, a path, a plan's text or a Grid")
        return layout

    @field_validator("needs", mode="before")
    @classmethod
    def _fill_in_needs(cls, given: Any) -> dict[str, Need]:
        if not isinstance(given, Mapping) or not all(
            name in NEEDS and isinstance(changes, Mapping) for name, changes in given.items()
        ):
            raise ValueError(f"should map any of {', '.join(NEEDS)} to a table of changes")
        return {
            name: Need.checked({**need.model_dump(), **given.get(name, {})})
            for name, need in NEEDS.items()
        }

    @model_validator(mode="after")
    def _check_the_clock(self) -> Self:
        if MINUTES_A_DAY % self.step_minutes:
            raise ValueError(f"step_minutes={self.step_minutes} does not divide a day")
        if self.shifts > 1 and self.shift_minutes % self.step_minutes:
            raise ValueError(
                f"shift_minutes={self.shift_minutes} is not a whole number of steps "
                f"of step_minutes={self.step_minutes}"
            )
        return self
