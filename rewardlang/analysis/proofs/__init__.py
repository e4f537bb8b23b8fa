"""`prove` and `diff`. Algebra says yes; only a witness says no."""
