"""Text to tree: source spans, diagnostics and the formatter."""
