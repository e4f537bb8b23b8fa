"""The graph as formulas for z3, over the reals. Import it only where it is about to be used."""
