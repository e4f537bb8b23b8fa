"""The expression graph, its operations, and the typed components built on it."""
