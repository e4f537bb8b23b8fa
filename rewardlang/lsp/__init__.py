"""The language server: what the checker knows of a file, for an editor."""
