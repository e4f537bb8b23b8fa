"""How a reward will be exploited, and how to repair it."""
