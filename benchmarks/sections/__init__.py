"""The parts of `bench_targets.py`. Each has `measure()`, which yields tables and targets."""
