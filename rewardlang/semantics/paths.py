"""Names of terms: `movement.direction`, or `direction` where that is unambiguous."""

from collections.abc import Collection

from rewardlang.syntax.diagnostics import error, listing, nearest_or_all
from rewardlang.syntax.source import Span


def full_path(name: str, paths: Collection[str], span: Span | None = None) -> str:
    if name in paths:
        return name
    matches = [path for path in paths if path.endswith(f".{name}")]
    if len(matches) > 1:
        raise error("ambiguous", f"`{name}` names several terms", span, f"use {listing(matches)}")
    if not matches:
        raise error("unknown-term", f"there is no term `{name}`", span, nearest_or_all(name, paths))
    return matches[0]
