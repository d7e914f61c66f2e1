"""What a section is, and how its figures become Markdown."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable, Sequence

from bench.harness import Lab, Result
from bench.lab.environment import Failure


@dataclass(frozen=True)
class Goal:
    """A target for one figure. Give one of the two bounds. `form` formats them and the measured value."""

    what: str
    measured: float
    form: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool:
        return (self.at_most is None or self.measured <= self.at_most) and (
            self.at_least is None or self.measured >= self.at_least)

    def row(self) -> list[str]:
        side, bound = ("at most", self.at_most) if self.at_least is None else ("at least", self.at_least)
        return [self.what, f"{side} {self.form.format(bound)}", self.form.format(self.measured),
                "yes" if self.met else "**no**"]


@dataclass(frozen=True)
class Bars:
    """One panel of a chart. Bars with "larder" in their name stand out."""

    title: str
    values: dict[str, float]
    form: str = "{:,.0f}"


@dataclass(frozen=True)
class HeadlineRow:
    """One row of the README's table, with a figure for each resolver that was measured. Lower ranks come first."""

    rank: int
    what: str
    values: dict[str, float]
    form: str


@dataclass(frozen=True)
class Report:
    # Each replaces what lies between <!-- bench:NAME --> and <!-- /bench:NAME --> in docs/performance.md.
    tables: dict[str, str]
    goals: list[Goal]
    # Each becomes docs/charts/NAME.svg.
    charts: dict[str, list[Bars]] = field(default_factory=dict)
    headline: list[HeadlineRow] = field(default_factory=list)
    # This maps a table's name to its page in docs/, if that is not performance.md.
    pages: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    name: str
    summary: str
    measure: Callable[[Lab], Result]  # The result is kept as JSON.
    report: Callable[[Result], Report]


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(headings) - text_columns)
    return "\n".join("| " + " | ".join(row) + " |" for row in (headings, rule, *rows))


def goal_table(goals: Iterable[Goal]) -> str:
    return table(["", "Goal", "Measured", "Met"], (goal.row() for goal in goals), text_columns=2)


def headline_table(rows: Iterable[HeadlineRow], resolvers: Sequence[str]) -> str:
    return table(["", *resolvers],
                 ([row.what, *(row.form.format(row.values[name]) if name in row.values else "–" for name in resolvers)]
                  for row in sorted(rows, key=lambda row: row.rank)))


def splice(page: Path, name: str, text: str) -> None:
    start, end = f"<!-- bench:{name} -->", f"<!-- /bench:{name} -->"
    before = page.read_text() if page.exists() else ""
    spliced, count = re.subn(f"{start}.*?{end}", lambda _: f"{start}\n{text}\n{end}", before, flags=re.DOTALL)
    if count == 0:
        raise Failure(f"{page} has no place for a table; add the lines {start} and {end}")
    page.write_text(spliced)
