"""The checker: a tree to typed components over the expression graph."""
