"""New behaviours: drawn afresh, or changed from one that did well."""

from dataclasses import replace

import numpy as np

from rewardlang.runtime.batch import Array
from rewardlang.search.behaviours import Behaviour, Feedback, Gate, Script
from rewardlang.search.spaces import Controls

_MOST_GATES, _MOST_STATES, _MOST_CONSTANTS = 4, 512, 8


class Breeder:
    """It scales feedback by the `states` that have been seen, so that units do not matter."""

    def __init__(self, controls: Controls, features: int, rng: np.random.Generator) -> None:
        self._controls, self._rng = controls, rng
        self._states, self._scale = np.zeros((0, features)), np.zeros(features)

    def notice(self, states: Array) -> None:
        states = np.vstack([self._states, states[np.isfinite(states).all(axis=1)]])
        self._states = self._rng.permutation(states)[:_MOST_STATES]
        if len(states):
            # A feature that is rarely set would otherwise get a huge gain.
            spread = np.maximum(states.std(axis=0), np.ptp(states, axis=0) / 8)
            self._scale = (spread > 1e-9) / np.maximum(spread, 1e-9)

    def constants(self) -> list[Behaviour]:
        """Doing nothing, and one thing for ever."""
        size, rest = self._controls.size, self._controls.rest
        vectors = [rest, np.ones(size), -np.ones(size)]
        if not self._controls.is_continuous:
            vectors = list(np.eye(min(size, _MOST_CONSTANTS), size))
        return [Script(vector[None]) for vector in vectors]

    def fresh(self, length: int) -> Behaviour:
        if not self._scale.any() or self._rng.random() < 0.3:
            return self.script(length)
        gain, offset = self._law()
        return Feedback(gain[None], offset[None])

    def script(self, length: int) -> Script:
        """A short cycle, or actions held for a while each."""
        is_cycle = self._rng.random() < 0.5
        hold, count = self._duration(max(2, length // 4)), self._rng.integers(2, 5)
        return Script(self._holds(int(count) if is_cycle else length // hold + 1, hold))

    def changed(self, parent: Behaviour, other: Behaviour, states: Array, length: int) -> Behaviour:
        """The parent saw these `states`, in episodes of this length."""
        if not isinstance(parent, Script | Feedback):
            return self.fresh(length)
        for _ in range(self._rng.geometric(0.7)):
            if isinstance(parent, Script):
                parent = self._edited(parent, other, length)
            else:
                parent = self._tuned(parent, other, self._rng.choice(states))
        return parent

    def _edited(self, script: Script, other: Behaviour, length: int) -> Script:
        rng = self._rng
        at = self._duration(length + 1) - 1 if rng.random() < 0.5 else int(rng.integers(length + 1))
        span = self._duration(max(2, length // 2))
        # Written out up to the edit, and then to the end of a lap, so that the cycle survives.
        period = len(script.vectors) - script.loop
        laps = max(0, -((script.loop - at - span) // period))
        loop = script.loop + laps * period
        whole = script.vectors[script.positions(np.arange(loop + period))]
        before, part, after = whole[:at], whole[at : at + span], whole[at + span :]
        held = np.tile(self._controls.draw(rng), (span, 1))
        match rng.choice(
            ["hold", "insert", "delete", "repeat", "cycle", "ending", "lap", "splice"]
        ):
            case "hold" if self._controls.is_continuous and rng.random() < 0.5:
                part = (part + self._size() * rng.normal(size=part.shape[1])).clip(-1, 1)
            case "hold":
                part = held
            case "insert":
                part = np.vstack([held, part])
            case "delete":
                part = part[:0]
            case "repeat":
                part = np.tile(part, (int(rng.integers(2, 5)), 1))
            case "cycle":
                return Script(np.vstack([before, part]), at)
            case "lap":
                # Each turn of the cycle changes alike.
                lap = script.vectors[script.loop :]
                start, span = int(rng.integers(period)), self._duration(period)
                kept = lap[start + span * int(rng.integers(2)) :]
                lap = np.vstack([lap[:start], held[: span * int(rng.integers(2))], kept])
                if len(lap):
                    return Script(np.vstack([script.vectors[: script.loop], lap]), script.loop)
            case "splice" if isinstance(other, Script):
                rest = other.vectors[min(at, other.loop) :]
                return Script(np.vstack([before, rest]), at + other.loop - min(at, other.loop))
            case _:
                ending = self._holds(int(rng.integers(1, 5)), self._duration(span))
                return Script(np.vstack([before, ending]), at)
        # What lies far past the end of the episode is never played.
        vectors = np.vstack([before, part, after])[: 2 * length + 2 * period + 50]
        return Script(vectors, max(0, len(vectors) - period))

    def _tuned(self, policy: Feedback, other: Behaviour, state: Array) -> Feedback:
        rng, gains, offsets = self._rng, policy.gains.copy(), policy.offsets.copy()
        gates, law = list(policy.gates), int(rng.integers(len(gains)))
        if rng.random() < 0.5:
            holding = (i for i, g in enumerate(gates) if g.sign * state[g.feature] > g.threshold)
            law = next(holding, len(gates))
        # The size of what the law outputs, to which a change is in proportion.
        reach = max(0.2, float((self._states @ gains[law] + offsets[law]).std(axis=0).mean()))
        moves = [
            "jitter",
            "jitter",
            "jitter",
            "one",
            "one",
            "nudge",
            "scale",
            "gate",
            "shift",
            "mix",
        ]
        match rng.choice(moves):
            case "one" | "jitter" as move:
                gain, offset = self._law(int(rng.integers(1, 3)) if move == "one" else None, state)
                size = reach * self._size() * (2 if move == "one" else 1)
                gains[law] += size * gain
                offsets[law] += size * offset
            case "nudge" if state.any():
                # Another action in this state, and as little change as possible in others.
                wanted = reach * 2 * self._controls.draw(rng) - (state @ gains[law] + offsets[law])
                gains[law] += np.outer(state, wanted) / (state @ state)
            case "scale":
                factor = np.exp(rng.normal())
                gains[law], offsets[law] = factor * gains[law], factor * offsets[law]
            case "shift" if gates:
                index = int(rng.integers(len(gates)))
                if rng.random() < 0.25:
                    del gates[index]
                    gains, offsets = (np.delete(each, index, axis=0) for each in (gains, offsets))
                elif scale := self._scale[gates[index].feature]:
                    moved = gates[index].threshold + self._size() * rng.normal() / scale
                    gates[index] = gates[index]._replace(threshold=moved)
            case "mix" if isinstance(other, Feedback) and other is not policy:
                share = rng.uniform(-0.5, 0.7)
                gains[law] += share * (other.gains[-1] - gains[law])
                offsets[law] += share * (other.offsets[-1] - offsets[law])
            case _ if len(gates) < _MOST_GATES:
                gain, offset = self._branch(gains[law], offsets[law], other, state)
                feature, sign = rng.choice(np.flatnonzero(self._scale)), rng.choice([-1.0, 1.0])
                threshold = sign * state[feature] - 0.01 / self._scale[feature]
                gates.insert(0, Gate(int(feature), float(sign), float(threshold)))
                gains, offsets = np.vstack([gain[None], gains]), np.vstack([offset, offsets])
        return replace(policy, gains=gains, offsets=offsets, gates=tuple(gates))

    def _branch(
        self, gain: Array, offset: Array, other: Behaviour, state: Array
    ) -> tuple[Array, Array]:
        """What to do behind a new gate: one action, the opposite, as another does, or anything."""
        match self._rng.integers(4):
            case 0:
                return np.zeros_like(gain), self._controls.draw(self._rng)
            case 1:
                return -gain, -offset
            case 2 if isinstance(other, Feedback):
                return other.gains[-1], other.offsets[-1]
        return self._law(None, state)

    def _law(self, count: int | None = None, about: Array | None = None) -> tuple[Array, Array]:
        """A random one of about unit size that reads `count` features, or by default any number."""
        rng, varying = self._rng, np.flatnonzero(self._scale)
        count = min(len(varying), count or int(rng.choice([1, 2, 4, len(varying), len(varying)])))
        read = rng.choice(varying, count, replace=False)
        gain = np.zeros((len(self._scale), self._controls.size))
        gain[read] = rng.normal(size=(count, gain.shape[1])) * self._scale[read, None] / count**0.5
        if about is None and self._controls.is_continuous:
            gain *= np.exp(rng.uniform(-2, 1.5))
        offset = rng.normal(size=gain.shape[1]) * rng.choice([0, 0, 0.3, 1])
        # Centred on 0, which is often where things balance, or on what has been seen.
        centre = rng.choice(self._states) if about is None else about
        return gain, offset - (centre @ gain) * rng.integers(2)

    def _holds(self, count: int, duration: int) -> Array:
        rng = self._rng
        lengths = np.maximum(1, np.round(duration * rng.uniform(0.5, 1.5, count))).astype(int)
        return np.repeat([self._controls.draw(rng) for _ in range(count)], lengths, axis=0)

    def _duration(self, most: int) -> int:
        """From 1 to `most`, each order of magnitude as likely as another."""
        return min(most, int((most + 1) ** self._rng.random()))

    def _size(self) -> float:
        return float(np.exp(self._rng.uniform(-3.5, 0.3)))
