"""Finding and reading what a spec names: files, the library, maps and worlds."""
