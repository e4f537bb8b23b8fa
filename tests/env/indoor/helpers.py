import gymnasium
import numpy as np

import rewardlang.env  # noqa: F401
from rewardlang.env.indoor import WORLD
from rewardlang.env.indoor._settings import Settings
from rewardlang.env.indoor._simulation import Households

ENV_ID = "rewardlang/Indoor-v0"
SUSCEPTIBLE, INFECTED, RECOVERED = range(3)
NEEDS = ["bathroom", "food", "sleep", "leisure"]
# The rooms of the flat.
KITCHEN, BATHROOM, LIVING, BEDROOM1, BEDROOM2, BEDROOM3, HALL = range(7)

# Resident 0 emits at the peak for ever, and infects nobody.
STEADY = {
    "index_case": "learner",
    "spread_days": 1e12,
    "recovery_day": 1e6,
    "infectious_dose": 1e12,
}
# Every room touches the living room, and there are no doors.
STUDIO = "#K#\nTLB"


def simulate(homes=1, **settings):
    """A freshly reset simulation, without a reward."""
    world = Households(Settings.checked(settings), homes)
    keys = np.random.SeedSequence(0).generate_state(world.size, np.uint64)
    world.reset(np.arange(world.size), keys)
    return world


def go(world, *rooms, steps=1):
    """Each learner heads for its room, in every home."""
    goals = np.repeat(rooms, world.size // len(rooms))
    for _ in range(steps):
        world.step(world.plan.via[world.homes.people["room"].ravel()[: world.size], goals])


def play(world, steps, policy=WORLD.baselines["routine"]):
    """Everyone's state after each step: (steps, residents, homes)."""
    history = []
    for _ in range(steps):
        world.step(policy(world.inputs(), None))
        history.append(world.homes.people.copy())
    return np.array(history)


def only_need(name, **changes):
    """Settings in which no other need arises, and this one is back a step after it ends."""
    never = {other: {"rate": 0, "routine": []} for other in NEEDS}
    return {"needs": never | ({name: {"rate": 1e6, "routine": [], **changes}} if name else {})}


def air(world):
    """The first home's particles, laid out as the plan."""
    particles = np.zeros(world.plan.rooms.shape)
    particles[tuple(world.plan.cells.T)] = world.homes.particles[0]
    return particles


def make_vec(homes, **settings):
    return gymnasium.make_vec(ENV_ID, homes, **settings)


def near_share(happened, chance):
    """Within four standard errors of a binomial share."""
    return abs(happened.mean() - chance) <= 4 * np.sqrt(chance * (1 - chance) / happened.size)
