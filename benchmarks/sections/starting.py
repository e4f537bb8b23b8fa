"""How long the first reward, and the first check, take."""

import gc
import os
import re
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import gymnasium
from findings import Findings, Table, Target, figure

import rewardlang

CHECKED = ("epidemic/potential_field", "arena/linear", "robotics/trot")
LIBRARY = Path(__file__).parents[2] / "rewards"


def seconds_to_compile(path: Path) -> float:
    """To the code of a step, in a new process that has only imported what the spec needs."""
    text = path.read_text("utf-8")
    for module in ("rewardlang.env", "scipy.ndimage", "scipy.sparse.csgraph"):
        import_module(module)
    if found := re.search(r'^world (?:"(.*)"|(\w+))', text, re.MULTILINE):
        home = gymnasium.spec(found[1]).entry_point if found[1] else f"rewardlang.env.{found[2]}"
        import_module(home.partition(":")[0])
    rewardlang.parse("input x: number\nterm t = x").compile()({"x": 0})  # This builds the parser.
    gc.collect()
    began = time.process_time()
    reward = rewardlang.load(path).compile()
    _ = reward._kernel("start"), reward._kernel("step")
    return time.process_time() - began


def seconds_to_check(name: str) -> float:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    began = used()
    command = [sys.executable, "-m", "rewardlang", "check", name]
    # An installed package has its bytecode, so the first run must be free to write it.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return used() - began


def measure() -> Findings:
    paths = [p for p in sorted(LIBRARY.glob("*/*.reward")) if "term " in p.read_text("utf-8")]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = {path: [pool.submit(seconds_to_compile, path).result()] for path in paths}
        # The worst of many single runs is mostly noise, so the slowest spec is run again.
        while len(runs[slowest := max(runs, key=lambda path: median(runs[path]))]) < 5:
            runs[slowest] += pool.map(seconds_to_compile, [slowest] * 2)
    loads = [1e3 * median(seconds) for seconds in runs.values()]
    cases = {f"Parse and compile, over {len(paths)} library specs": loads}
    yield Target("Parse and compile a library spec, worst", max(loads), most=50, unit=" ms")
    for name in CHECKED:
        command = f"`rewardlang check {name}`"
        seconds_to_check(name)
        cases[command] = checks = [1e3 * seconds_to_check(name) for _ in range(7)]
        yield Target(f"{command} from a cold start", median(checks), most=500, unit=" ms")
    rows = [[name, figure(median(times)), figure(max(times))] for name, times in cases.items()]
    yield Table("milliseconds to start", ["", "Median", "Worst"], rows)
