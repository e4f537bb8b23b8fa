"""The inputs that every generated spec declares, and their types.

A type can `sample` flat arrays under dotted names, `read` one entry of them back as plain Python,
and give a `blank` value of its shape. Its `str` is its declaration.
"""

from dataclasses import dataclass

import numpy as np


def quarters(rng, shape):
    """Multiples of 1/4: sums and products of a few are exact, and ties and zeros are common."""
    return np.where(rng.random(shape) < 0.15, 0.0, rng.integers(-12, 13, shape) / 4)


@dataclass(frozen=True)
class Number:
    def __str__(self):
        return "number"

    def sample(self, name, rng, shape, rows):
        return {name: quarters(rng, shape)}

    def read(self, name, arrays, at):
        return float(arrays[name][at])

    def blank(self):
        return 0.0


@dataclass(frozen=True)
class Bool:
    def __str__(self):
        return "bool"

    def sample(self, name, rng, shape, rows):
        return {name: rng.random(shape) < 0.5}

    def read(self, name, arrays, at):
        return bool(arrays[name][at])

    def blank(self):
        return False


@dataclass(frozen=True)
class Vector:
    length: int

    def __str__(self):
        return f"vector[{self.length}]"

    def sample(self, name, rng, shape, rows):
        nonzero = rng.random((*shape, 1)) > 0.1
        return {name: np.where(nonzero, quarters(rng, (*shape, self.length)), 0.0)}

    def read(self, name, arrays, at):
        return tuple(arrays[name][at].tolist())

    def blank(self):
        return (0.0,) * self.length


@dataclass(frozen=True)
class Enum:
    members: tuple[str, ...]

    def __str__(self):
        return f"enum({', '.join(self.members)})"

    def sample(self, name, rng, shape, rows):
        return {name: rng.integers(len(self.members), size=shape)}

    def read(self, name, arrays, at):
        return self.members[arrays[name][at]]

    def blank(self):
        return self.members[0]


@dataclass(frozen=True)
class Record:
    fields: dict

    def __str__(self):
        return "record { " + ", ".join(f"{k}: {v}" for k, v in self.fields.items()) + " }"

    def sample(self, name, rng, shape, rows):
        arrays = {}
        for field, kind in self.fields.items():
            arrays |= kind.sample(f"{name}.{field}", rng, shape, rows)
        return arrays

    def read(self, name, arrays, at):
        return {k: v.read(f"{name}.{k}", arrays, at) for k, v in self.fields.items()}

    def blank(self):
        return {k: v.blank() for k, v in self.fields.items()}


@dataclass(frozen=True)
class Rows:
    """A table's value. The blank row tells the shape of a sum over no rows."""

    values: list
    blank: object


@dataclass(frozen=True)
class Table:
    row: Record | Vector

    def __str__(self):
        if isinstance(self.row, Record):
            return "table" + str(self.row).removeprefix("record")
        return f"table of {self.row}"

    def sample(self, name, rng, shape, rows):
        return self.row.sample(name, rng, (*shape, rows[name]), rows)

    def read(self, name, arrays, at):
        column = next(array for key, array in arrays.items() if key.split(".")[0] == name)
        values = [self.row.read(name, arrays, (*at, i)) for i in range(column.shape[1])]
        return Rows(values, self.row.blank())


# Compilers split short vectors into components and keep long ones whole: cover both.
LENGTHS = (2, 3, 7)

INPUTS = {
    "x": Number(),
    "y": Number(),
    "flag": Bool(),
    "u": Vector(2),
    "v": Vector(3),
    "w": Vector(7),
    "lane": Enum(("left", "middle", "right")),
    "agent": Record({"position": Vector(2), "energy": Number(), "rays": Vector(7)}),
    "action": Record({"move": Vector(2), "effort": Number()}),
    "cars": Table(
        Record(
            {
                "position": Vector(2),
                "speed": Number(),
                "braking": Bool(),
                "kind": Enum(("van", "bus", "bike")),
                "sensors": Vector(7),
            }
        )
    ),
    "points": Table(Vector(3)),
}

BUILT_IN = {
    "step": Number(),
    "progress": Number(),
    "env_reward": Number(),
    "terminated": Bool(),
    "truncated": Bool(),
}

# What a potential may not read. All of it is blank at reset.
NOT_STATE = ("action", "env_reward", "terminated", "truncated")
