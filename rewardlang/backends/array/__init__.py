"""One emitter for every array library, and a small table for each."""
