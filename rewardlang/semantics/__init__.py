"""Tree to typed components over one small expression graph."""
