"""The epidemic as one would first write it: a Python loop over the humans.

It has the default movement, the paper's observation and the potential-field reward. It works on
floats with `math` and `random`, which is several times faster than calling numpy for each human.
"""

import math
import random
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

SUSCEPTIBLE, INFECTED, RECOVERED, DEAD = range(4)

Observation = dict[str, NDArray[np.float32]]


@dataclass
class Person:
    x: float
    y: float
    state: int = SUSCEPTIBLE
    vx: float = 0.0
    vy: float = 0.0


@dataclass
class PlainEpidemic:
    rng: random.Random
    simulation_time: int = 512
    grid_size: int = 50
    n_humans: int = 40
    n_infected: int = 10
    beta: float = 0.5
    distance_decay: float = 0.3
    recovery_rate: float = 0.1
    immunity_loss_prob: float = 0.25
    lethality: float = 0.0
    adherence_effectiveness: float = 0.2
    reinfection_count: int = 5
    safe_distance: float = 10.0
    init_agent_distance: float = 5.0
    max_distance_for_beta_calculation: float = 10.0

    agent: Person = field(init=False)
    humans: list[Person] = field(init=False)
    adherence: float = 0.0
    steps: int = 0

    def reset(self) -> Observation:
        self.agent = Person(self.grid_size // 2, self.grid_size // 2)
        self.adherence, self.steps = 0.0, 0
        while True:
            crowd = [self.new_human() for _ in range(self.n_humans)]
            infected = self.distant(crowd)[: self.n_infected]
            if len(infected) == self.n_infected:
                break
        for human in infected:
            human.state = INFECTED
        self.humans = infected + [human for human in crowd if human.state != INFECTED]
        return self.observe()

    def new_human(self) -> Person:
        while True:
            x, y = (round(self.rng.uniform(0, self.grid_size), 2) for _ in range(2))
            vx, vy = self.rng.uniform(-1, 1), self.rng.uniform(-1, 1)
            length = max(1.0, math.hypot(vx, vy))
            human = Person(x, y, SUSCEPTIBLE, vx / length, vy / length)
            if self.distance(self.agent, human) >= self.init_agent_distance:
                return human

    def step(self, action: list[float]) -> tuple[Observation, float, bool, bool]:
        dx, dy = (min(max(part, -1.0), 1.0) for part in action[:2])
        self.adherence = min(max(action[2], 0.0), 1.0)
        self.agent.x = (self.agent.x + dx) % self.grid_size
        self.agent.y = (self.agent.y + dy) % self.grid_size
        floor = self.adherence_effectiveness
        beta = self.beta * (floor + (1 - floor) * (1 - self.adherence))
        if self.rng.random() < 1 - math.exp(-beta * self.exposure(self.agent)):
            self.agent.state = INFECTED

        for human in self.humans:
            if human.state != DEAD:
                self.move(human)
                self.change_state(human)

        terminated = self.agent.state == INFECTED
        extinct = not terminated and not any(human.state == INFECTED for human in self.humans)
        if extinct:
            candidates = self.distant(self.humans)
            for human in self.rng.sample(candidates, min(self.reinfection_count, len(candidates))):
                human.state = INFECTED
                extinct = False
        self.steps += 1
        truncated = extinct or self.steps >= self.simulation_time
        return self.observe(), self.reward(dx, dy), terminated, truncated

    def move(self, human: Person) -> None:
        vx = 0.8 * human.vx + 0.04 * min(max(self.rng.gauss(0, 1 / 3), -1), 1)
        vy = 0.8 * human.vy + 0.04 * min(max(self.rng.gauss(0, 1 / 3), -1), 1)
        length = max(1.0, math.hypot(vx, vy))
        human.vx, human.vy = vx / length, vy / length
        human.x = round((human.x + human.vx) % self.grid_size, 2) % self.grid_size
        human.y = round((human.y + human.vy) % self.grid_size, 2) % self.grid_size

    def change_state(self, human: Person) -> None:
        luck = self.rng.random()
        if human.state == SUSCEPTIBLE:
            if luck < 1 - math.exp(-self.beta * self.exposure(human)):
                human.state = INFECTED
        elif human.state == INFECTED:
            if luck < self.lethality:
                human.state = DEAD
            elif luck < self.lethality + (1 - self.lethality) * self.recovery_rate:
                human.state = RECOVERED
        elif luck < self.immunity_loss_prob:
            human.state = SUSCEPTIBLE

    def exposure(self, person: Person) -> float:
        total = 0.0
        for other in self.humans:
            if other.state == INFECTED:
                distance = self.distance(person, other)
                if distance <= self.max_distance_for_beta_calculation:
                    total += math.exp(-self.distance_decay * distance)
        return total

    def distant(self, humans: list[Person]) -> list[Person]:
        return [
            human
            for human in humans
            if human.state == SUSCEPTIBLE and self.distance(self.agent, human) >= self.safe_distance
        ]

    def offset(self, start: Person, end: Person) -> tuple[float, float]:
        half = self.grid_size / 2
        return (
            (end.x - start.x + half) % self.grid_size - half,
            (end.y - start.y + half) % self.grid_size - half,
        )

    def distance(self, one: Person, other: Person) -> float:
        dx, dy = abs(one.x - other.x), abs(one.y - other.y)
        return math.hypot(min(dx, self.grid_size - dx), min(dy, self.grid_size - dy))

    def observe(self) -> Observation:
        features: list[float] = []
        for human in self.humans:
            dx, dy = self.offset(self.agent, human)
            features += [
                2 * dx / self.grid_size,
                2 * dy / self.grid_size,
                math.hypot(dx, dy) * math.sqrt(2) / self.grid_size,
                human.state == DEAD,
                human.state in (SUSCEPTIBLE, RECOVERED),
                human.state == INFECTED,
            ]
        return {
            "agent_adherence": np.array([self.adherence], np.float32),
            "humans_features": np.array(features, np.float32),
        }

    def reward(self, move_x: float, move_y: float) -> float:
        force_x = force_y = 0.0
        for human in self.humans:
            if human.state in (SUSCEPTIBLE, INFECTED):
                dx, dy = self.offset(human, self.agent)
                push = (1.0 if human.state == INFECTED else 0.5) / math.sqrt(dx**2 + dy**2 + 1e-8)
                force_x += push * dx
                force_y += push * dy
        strength = math.hypot(force_x, force_y) + 1e-8
        speed = math.hypot(move_x, move_y) + 1e-8
        direction = min(max((move_x * force_x + move_y * force_y) / (speed * strength), -1), 1)
        magnitude = min(max(1 - abs(speed - min(strength, 1)), -1), 1)
        movement = 0.75 * direction + 0.25 * magnitude
        return 0.1 * (self.agent.state == SUSCEPTIBLE) + 0.2 * self.adherence + 0.7 * movement
