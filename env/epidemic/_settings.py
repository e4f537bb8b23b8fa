"""The epidemic's settings, under ContagionRL's names and with its paper's defaults."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .._settings import WorldSettings
from ._feasibility import chance_of_at_least, share_beyond

# Placement is by rejection, so a reset that needs more tries than this would seem to hang.
_MOST_TRIES = 10_000


def _check_radius(radius: float) -> float:
    if radius < 0 and radius != -1:
        raise ValueError("should be at least 0, or -1 for no limit")
    return radius


Share = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]
Radius = Annotated[float, AfterValidator(_check_radius)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
PositiveCount = Annotated[int, Field(ge=1, lt=2**31)]


class Settings(WorldSettings):
    """The ranges declared in inputs.reward are the ones enforced here."""

    simulation_time: PositiveCount = 512
    grid_size: Annotated[int, Field(ge=1, le=100_000)] = 50
    n_humans: PositiveCount = 40
    n_infected: Count = 10
    beta: Share = 0.5
    distance_decay: NonNegative = 0.3
    recovery_rate: Share = 0.1
    immunity_loss_prob: Share = 0.25
    lethality: Share = 0.0
    rounding_digits: Annotated[int, Field(ge=0, le=10)] = 2
    initial_agent_adherence: Share = 0.0
    adherence_effectiveness: Share = 0.2
    movement_type: Literal[
        "continuous_random",
        "discrete_random",
        "stationary",
        "circular_formation",
        "workplace_home_cycle",
    ] = "continuous_random"
    movement_scale: Share = 1.0
    visibility_radius: Radius = -1.0
    reinfection_count: Count = 5
    safe_distance: NonNegative = 10.0
    init_agent_distance: NonNegative = 5.0
    max_distance_for_beta_calculation: Radius = 10.0

    observation: Literal["paper", "nearest"] = "paper"
    nearest_count: PositiveCount = 8
    swap_end_flags: bool = False

    # Accepted so that ContagionRL's configurations can be pasted in.
    adherence_penalty_factor: float = 1.0
    reward_type: Literal[
        "constant",
        "reduceInfectionProb",
        "reduceInfectionProbwithConstant",
        "max_nearest_distance",
        "potential_field",
    ] = "potential_field"
    reward_ablation: Literal[
        "full", "no_health", "no_adherence", "no_move", "no_direction", "no_magnitude", "no_S"
    ] = "full"

    @model_validator(mode="after")
    def _check_that_everyone_fits(self) -> Self:
        if self.n_infected > self.n_humans:
            raise ValueError(f"n_infected={self.n_infected} exceeds n_humans={self.n_humans}")
        if self.movement_type == "circular_formation":
            return self
        allowed = self._share_beyond(self.init_agent_distance)
        if allowed * _MOST_TRIES < 1:
            raise ValueError(
                f"init_agent_distance={self.init_agent_distance:g} leaves no room for humans "
                f"on grid_size={self.grid_size}"
            )
        distant = min(1.0, self._share_beyond(self.safe_distance) / allowed)
        if allowed * chance_of_at_least(self.n_infected, self.n_humans, distant) * _MOST_TRIES < 1:
            raise ValueError(
                f"safe_distance={self.safe_distance:g} on grid_size={self.grid_size} leaves room "
                f"for about {distant * self.n_humans:.0f} of the {self.n_humans} humans, too few "
                f"for n_infected={self.n_infected}"
            )
        return self

    def _share_beyond(self, distance: float) -> float:
        # A lower bound that holds whichever way a position is rounded.
        rounding = 0.5**0.5 * 10.0**-self.rounding_digits
        return share_beyond((distance + rounding) / self.grid_size) if distance else 1.0
