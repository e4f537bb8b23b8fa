"""`rewardlang --help`, which groups the commands by the question that they answer."""

import inspect
from typing import Any

from typer.core import TyperGroup

QUESTIONS = {
    "Where do I start?": ["new", "list"],
    "Is the spec written correctly?": ["check", "test", "fmt", "lsp"],
    "What does each term pay?": ["show", "plot", "score", "record", "watch"],
    "What will it teach, and how do I fix that?": ["exploit", "repair", "solve"],
    "Does a change keep the optimal policy?": ["prove", "diff"],
    "Which version trains best?": ["ablate", "train", "study", "tune", "report"],
}


def help_text(command: object) -> str:
    """Its docstring, with the example marked so that it stays on one line and can be pasted."""
    return (inspect.getdoc(command) or "").replace("Example: ", "\b\nExample:\n  ")


class ByQuestion(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for question, names in QUESTIONS.items():
            formatter.write_paragraph()
            formatter.write_text(question)
            with formatter.indentation():
                formatter.write_dl(
                    [
                        (name.ljust(width), self.commands[name].get_short_help_str(limit=200))
                        for name in names
                        if name in self.commands
                    ]
                )
