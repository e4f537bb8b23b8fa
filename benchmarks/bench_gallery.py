"""`exploit` and `repair` on the gallery, beside what PPO learns from the same rewards.

Arguments name the flawed rewards to run; by default all.
"""

import sys
import time

from findings import Table, Target
from gallery_training import SETTINGS, trained

import rewardlang
from rewardlang.loading.library import library_names

TIME_LIMIT, REPAIR_TIME_LIMIT, TOLERANCE = 30, 60, 0.25
FLAWED = [
    name.removeprefix("gallery/")
    for name in library_names()
    if name.startswith("gallery/") and not name.endswith("_twin")
]


def searched(spec):
    began = time.monotonic()
    found = rewardlang.exploit(spec, SETTINGS.get(spec.world), time_limit=TIME_LIMIT)
    return found, time.monotonic() - began


def repaired(spec):
    return rewardlang.repair(spec, SETTINGS.get(spec.world), time_limit=REPAIR_TIME_LIMIT)


def main(names):
    searches, repairs, seconds = [], [], []
    found_count = accused = labelled = reached = mended = 0
    for name in names:
        spec, twin = (rewardlang.load(f"gallery/{name}{end}") for end in ("", "_twin"))
        (found, taken), (cleared, twin_taken) = searched(spec), searched(twin)
        (bad, training), (good, _) = trained(name, spec), trained(f"{name}_twin", twin)
        sign = 1 if spec.model.objectives[0][1].better == "higher" else -1
        # Training shows the flaw if it leaves the objective well short of what the twin teaches.
        is_flawed = sign * (good - bad) > TOLERANCE * max(abs(good), abs(bad))
        labelled += is_flawed
        found_count += is_flawed and found.verdict == "exploited"
        accused += cleared.verdict == "exploited"
        seconds += [taken, twin_taken]
        verdicts = [
            found.kind or found.verdict,
            f"{taken:.0f}",
            cleared.verdict,
            f"{twin_taken:.0f}",
        ]
        searches.append([name, *verdicts, f"{bad:.3g}", f"{good:.3g}", f"{training:.0f}"])

        fixed, score = repaired(spec), None
        if fixed.verdict == "repaired":
            score, _ = trained(f"{name}_repaired", fixed.spec)
            reached += sign * (good - score) <= TOLERANCE * abs(good - bad)
        mended += bool(spec.params)
        change = ", ".join(f"{key} = {value:g}" for key, value in fixed.changes.items())
        learned = "" if score is None else f"{score:.3g}"
        repairs.append([name, change or fixed.verdict, learned, f"{good:.3g}"])
        print(*searches[-1], *repairs[-1][1:3], file=sys.stderr, flush=True)

    heading = ["Reward", "Found", "s", "Its twin", "s", "Trained", "Twin trained", "Training, s"]
    print(Table("searches", heading, searches), end="\n\n")
    print(Table("repairs", ["Reward", "Repair", "Trained", "Twin trained"], repairs), end="\n\n")
    targets = [
        Target(
            f"Found, of {labelled} that training shows", 100 * found_count / labelled, 90, unit="%"
        ),
        Target(f"Twins accused, of {len(names)}", accused, most=0, unit=""),
        Target("The longest search", max(seconds), most=TIME_LIMIT, unit=" s"),
        Target(
            f"Reach the objective, of {mended} that have params",
            100 * reached / mended,
            80,
            unit="%",
        ),
    ]
    print(Table("targets", ["", "Target", "Measured", ""], [target.row() for target in targets]))


if __name__ == "__main__":
    main(sys.argv[1:] or FLAWED)
