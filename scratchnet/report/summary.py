"""A summary: a scoreboard with its tables, as users get it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

from scratchnet.data.seen import warn_of_repeats
from scratchnet.evaluation.outcomes import MEASURES
from scratchnet.messages import ScratchnetError, suggest
from scratchnet.notebook import html_table
from scratchnet.report import chance_tables, mistakes, pair_tables, result_tables
from scratchnet.report.methods import methods
from scratchnet.report.scoreboard import Scoreboard
from scratchnet.report.tables import Table

_SEEDS = "a system with two or more seeds"
_TRIALS = "a study with `trials` and a `space`"
# In the order of a report, each with what it needs.
_TABLES: dict[str, tuple[Callable[[Scoreboard], Table], str]] = {
    "results": (result_tables.results, "finished runs"),
    "means": (result_tables.means, _SEEDS),
    "costs": (result_tables.costs, "cost records"),
    "comparisons": (pair_tables.comparisons, "two systems"),
    "wins": (pair_tables.wins, f"two systems, and {_SEEDS}"),
    "equivalence": (pair_tables.equivalence, "two systems and a `margin`"),
    "exploratory": (pair_tables.exploratory, "named `comparisons`, and other pairs"),
    "power": (pair_tables.power, "two systems that differ on some claims"),
    "diagnostics": (result_tables.diagnostics, "a run or a study with retrieved evidence"),
    "coverage": (result_tables.coverage, "probabilities"),
    "seeds": (result_tables.seeds, _SEEDS),
    "variance": (chance_tables.variance, "a study with `vary`"),
    "flips": (chance_tables.flips, _SEEDS),
    "unstable": (chance_tables.unstable, "seeds that differ on a claim"),
    "tuning": (chance_tables.tuning, _TRIALS),
    "trials": (chance_tables.trials, _TRIALS),
    "sizes": (result_tables.sizes, "a study with a grid of data.train_size"),
    "runs": (result_tables.runs, "finished runs"),
    "probe": (lambda board: result_tables.probe_table(board.probe or {}), "a run"),
    "everyday": (
        lambda board: result_tables.everyday_table(board.probe or {}),
        "a run with a referee",
    ),
    "unsettling": (lambda board: result_tables.unsettling_table(board.probe or {}), "a run"),
    "checklist": (
        lambda board: Table("For a reproducibility checklist", ["Item", "Value"], board.checklist),
        "a study",
    ),
    "breakdown": (mistakes.breakdown, "finished runs"),
    "mistakes": (mistakes.mistakes, "a wrong verdict"),
}
_AT_A_GLANCE = ("results", "comparisons", "wins", "equivalence", "exploratory", "variance", "flips")
_WITHOUT_SCORES = ("costs", "checklist", "mistakes", "unstable", "probe", "everyday", "unsettling")
_MOST_EXPLORATORY = 12  # rows at a glance


class Summary(Scoreboard):
    def __repr__(self) -> str:
        names = ", ".join(system.name for system in self.systems)
        return f"<{self.title}, with {self.evidence} evidence: {names}>"

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return methods(self)

    def with_warnings(self, said: Sequence[str] = ()) -> Self:
        """With these further warnings, and one about any repeated claims."""
        repeats = warn_of_repeats(self.claims, self.is_repeat)
        return replace(self, warnings=list(dict.fromkeys([*self.warnings, *said, *repeats])))

    def table(
        self,
        name: str = "results",
        *,
        measure: str | None = None,
        difference: float | None = None,
        precision_recall: bool = False,
    ) -> Table:
        """One of the report's tables. A notebook shows it, and `to_pandas` makes a DataFrame.

        Args:
            measure: For a table of one measure: which, if not the one that decides.
            difference: For `power`: the true difference that is to be shown.
            precision_recall: For `results` and `means`: add macro precision and recall.
        """
        if name not in _TABLES:
            raise ScratchnetError(f"There is no table {name}. {suggest(name, _TABLES)}")
        summary = self.asking(measure=measure, difference=difference)
        if table := summary.tables([name], precision_recall=precision_recall).get(name):
            return table
        raise ScratchnetError(f"{self.title} has no table {name}, which needs {_TABLES[name][1]}.")

    def tables(
        self, names: Sequence[str] | None = None, *, precision_recall: bool = False
    ) -> dict[str, Table]:
        """Those of `names` that have rows. By default all but the long list of mistakes."""
        found = {}
        for name in names or [name for name in _TABLES if name != "mistakes"]:
            if precision_recall and name == "results":
                found[name] = result_tables.results(self, precision_recall)
            elif precision_recall and name == "means":
                found[name] = result_tables.means(self, precision_recall)
            else:
                found[name] = _TABLES[name][0](self)
        return {
            name: table if name in _WITHOUT_SCORES else replace(table, warnings=self.warnings)
            for name, table in found.items()
            if table.rows
        }

    def at_a_glance(self, further: Sequence[str], *, every_measure: bool = False) -> list[Table]:
        """The tables for a screen, with the tests in the measure that decides."""
        shown = []
        names = [name for name in _TABLES if name in (*_AT_A_GLANCE, *further)]
        for name, table in self.tables(names).items():
            rows = table.rows
            if table.header[0] == "Measure" and not every_measure:
                rows = [row for row in rows if row[0] == MEASURES[self.measure]]
            if name == "exploratory" and len(rows) > _MOST_EXPLORATORY:
                caption = f"{table.caption} (the report has all {len(table.rows)})"
                table, rows = replace(table, caption=caption), rows[:_MOST_EXPLORATORY]
            shown.append(replace(table, rows=rows))
        return shown

    def _repr_html_(self) -> str:
        lines = [[line] for line in (*self.notes, *self.warnings, self.recommendation) if line]
        tables = self.at_a_glance(["means", "probe"])
        return html_table(self.title, [], lines) + "".join(table._repr_html_() for table in tables)
