"""`repeated-list`: `[1, 1, 0.1] * 4` where Python's meaning is the likely one."""

from collections.abc import Iterator

from rewardlang.analysis.lints.subject import Finding, Subject
from rewardlang.syntax.repeats import repeats


def repeated_lists(subject: Subject) -> Iterator[Finding]:
    """Likely if an input is as long as the repeats, or if none is as long as the vector."""
    inputs = subject.model.inputs.values()
    lengths = {size for given in inputs for size in (given.type.length, given.rows)}
    for repeat in repeats(subject.checked.statements):
        length, times = len(repeat.vector.items), repeat.times
        is_numbers = not any(c.isalpha() and c not in "eE" for c in repeat.vector.span.text)
        if length * times in lengths or (is_numbers and length not in lengths):
            message = f"`{repeat.span.excerpt}` scales this vector, where Python would repeat it"
            yield Finding(message, repeat.span, f"{repeat.advice}; to scale it, write `{times}.0`")
