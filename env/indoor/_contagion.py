"""From one resident's breath to another's infection."""

from math import exp, expm1

from .._kernels import inlined, kernel
from ._air import Air, Floats
from ._state import INFECTED, RECOVERED, SUSCEPTIBLE, Floor, Homes, Person, Rules

# Fewer particles than this are none, which keeps the sums clear of slow subnormal numbers.
_NEGLIGIBLE = 1e-100


@kernel
def spread(rules: Rules, floor: Floor, air: Air, homes: Homes, scratch: Floats) -> None:
    """One step of the air, and of the doses that it gives. `scratch` is (3, cells)."""
    before, emitted, weights = scratch[0], scratch[1], scratch[2]
    for home in range(len(homes.steps)):
        after = homes.particles[home]
        for cell in range(len(after)):
            before[cell], emitted[cell], after[cell] = after[cell], 0.0, 0.0
        for resident in range(len(homes.people)):
            if homes.people[resident, home].state == INFECTED:
                _exhale(homes.people[resident, home], rules, floor, air, emitted, weights)
        _add_product(air.carried, before, after)
        _add_product(air.added, emitted, after)
        for resident in range(len(homes.people)):
            person = homes.people[resident, home]
            person.risk, person.caught = 0.0, False
            if person.state == SUSCEPTIBLE:
                _inhale(person, rules, air, before, emitted)
            else:
                person.days_infected += rules.step_days
            for room in range(len(floor.kinds)):
                trace = homes.traces[resident, home, room]
                homes.traces[resident, home, room] = trace * rules.fading * (trace > _NEGLIGIBLE)
        homes.steps[home] += 1


@kernel
def diagnose(rules: Rules, homes: Homes) -> None:
    """All that follows from how long each resident has been infected."""
    for resident in range(len(homes.people)):
        for home in range(len(homes.steps)):
            person = homes.people[resident, home]
            # The days are a sum of steps, which may fall short of a whole number by rounding.
            days = person.days_infected + 1e-9
            if person.state == INFECTED and days >= rules.recovery_day:
                person.state = RECOVERED
            is_infected = person.state == INFECTED
            person.known = is_infected and days >= rules.detection_day
            person.isolated = is_infected and days >= rules.isolation_day
            deviation = (person.days_infected - rules.peak_day) / rules.spread_days
            person.intensity = exp(-0.5 * deviation**2) if is_infected else 0.0
            if person.known:
                homes.traces[resident, home, person.room] = 1.0


@inlined
def _exhale(
    person: Person, rules: Rules, floor: Floor, air: Air, emitted: Floats, weights: Floats
) -> None:
    """A Gaussian about the resident, cut to what is in sight in the room and scaled back up."""
    width = rules.least_width + (rules.peak_width - rules.least_width) * person.intensity
    cells = range(floor.first_cells[person.room], floor.first_cells[person.room + 1])
    total = 0.0
    for cell in cells:
        weights[cell] = exp(air.reach[person.cell, cell] * (-0.5 / width**2))
        total += weights[cell]
    amount = rules.emission * person.intensity * (1 - rules.mask_outward * person.masked)
    for cell in cells:
        emitted[cell] += weights[cell] * (amount / total)


@inlined
def _inhale(person: Person, rules: Rules, air: Air, before: Floats, emitted: Floats) -> None:
    mean = 0.0
    for cell in range(len(before)):
        mean += (
            air.added[person.cell, cell] * before[cell]
            + air.mean_added[person.cell, cell] * emitted[cell]
        )
    dose = mean / rules.cell_volume * rules.breathing * (1 - rules.mask_inward * person.masked)
    person.dose += dose
    person.risk = -expm1(-dose / rules.infectious_dose)
    if person.dose > person.tolerance:
        person.state, person.caught = INFECTED, True


@inlined
def _add_product(matrix: Floats, vector: Floats, total: Floats) -> None:
    # Not BLAS, whose rounding depends on the size of the batch.
    for source in range(len(vector)):
        amount = vector[source]
        if amount > _NEGLIGIBLE:
            for cell in range(len(total)):
                total[cell] += amount * matrix[source, cell]
