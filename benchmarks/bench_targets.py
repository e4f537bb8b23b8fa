"""Measures every speed target of the reward compiler, the epidemic and the wrappers."""

import argparse
import re
from importlib import import_module
from pathlib import Path

from findings import Table

SECTIONS = ("backends", "legged", "variants", "scaling", "starting", "epidemic", "wrappers")
PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


def write_page(tables: list[Table]) -> None:
    """Each table replaces the one under the comment `<!-- its name -->`."""
    text = PAGE.read_text(encoding="utf-8")
    for table in tables:
        marker = f"<!-- {table.name} -->\n\n"
        before, after = text.split(marker)
        text = before + marker + str(table) + "\n" + re.sub(r"\A(\|.*\n)*", "", after)
    PAGE.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, help="run these sections")
    parser.add_argument("--write", action="store_true", help=f"put the tables in docs/{PAGE.name}")
    options = parser.parse_args()
    tables, targets = [], []
    for section in options.only or SECTIONS:
        for finding in import_module(f"sections.{section}").measure():
            if isinstance(finding, Table):
                tables.append(finding)
                print(f"{finding.name.capitalize()}\n\n{finding}\n", flush=True)
            else:
                targets.append(finding.row())
    print("Targets", Table("targets", ["", "Target", "Measured", ""], targets), sep="\n\n")
    if options.write:
        write_page(tables)


if __name__ == "__main__":
    main()
