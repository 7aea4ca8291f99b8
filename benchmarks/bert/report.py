"""One report on all the stored runs of a comparison's folder. It needs no PyTorch."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from curves import Point, curves
from matplotlib.figure import Figure
from runs import ABOUT, Record
from task import Task

from scratchnet import ScratchnetError
from scratchnet.cli.display import print_table, say
from scratchnet.data.files.outputs import Output
from scratchnet.evaluation.costs import COSTS
from scratchnet.report.canvas import image, styled
from scratchnet.report.render import Report, render
from scratchnet.report.summary import Summary
from scratchnet.report.tables import Cell, Table
from scratchnet.study.comparing import Entry, Truth, compared

_KINDS = ("scratchnet", "peer", "linear")
_COSTS = ("parameters", "training_seconds", "seconds_per_claim", "peak_memory_bytes")
_TEXT = "{max_length} stems of {words} words, {passages}, {long_passages}"
_NOTES = (
    "At one size, all systems were given the same claims, and scratchnet may hold a few of them "
    "out to calibrate. Of a long input, the peer reads the words that our network reads, and it is "
    "tested only against a preset that reads those. A preset's referee, if it has one, learns "
    "from contrasts that the peer does not get. A name with +text had unlabelled text for that.",
    "Where a side had trials, its rate and epochs were chosen on a fifth of those claims, and it "
    "was then trained again under each seed. Tests are corrected within each size.",
    "Times are a CPU's, summed over its cores, unless the hardware is a GPU. Training is one run, "
    "without the trials. Ours starts from an empty cache, and its time per claim includes a few "
    "seconds of compiling, spread over the scored claims. Memory is the host's.",
    "With one run, an interval or a test covers other claims, but not other seeds.",
)
_EARLIER = (
    "Runs marked 0.3.0 were made by that release, under other settings. Its peer read the first "
    "128 word pieces instead of our text, kept a checkpoint's half precision, and had weight "
    "decay on its biases and norms."
)


@dataclass(frozen=True)
class Stored:
    """One system at one size."""

    folder: Path
    about: Record
    runs: dict[str, Record]  # by their files' stem, such as seed0
    trials: list[Record]

    @classmethod
    def read(cls, folder: Path) -> "Stored":
        def records(pattern: str) -> dict[str, Record]:
            paths = sorted(folder.glob(pattern))
            return {path.stem: json.loads(path.read_bytes()) for path in paths}

        about = json.loads((folder / ABOUT).read_bytes())
        return cls(folder, about, records("seed*.json"), list(records("trial*.json").values()))

    @property
    def size(self) -> tuple[int, int]:
        return self.about["contrasts"], self.about["rows"]

    @property
    def is_earlier(self) -> bool:
        """Whether release 0.3.0 made it, which did not give both sides the same text."""
        return self.about["kind"] != "linear" and "text" not in self.about

    @property
    def system(self) -> str:
        return self.about["name"] + (" (0.3.0)" if self.is_earlier else "")

    @property
    def name(self) -> str:
        contrasts, rows = self.size
        return f"{self.system}, {rows:,}" + (f" + {contrasts:,}" if contrasts else "")

    def reads_as(self, other: "Stored") -> bool:
        """Whether both had the same text. An earlier run's name says that it may not have."""
        return self.is_earlier or other.is_earlier or self.about["text"] == other.about["text"]

    def cost(self, key: str) -> float:
        return fmean(run["cost"][key] for run in self.runs.values())


def write_comparison(task: Task) -> None:
    out, systems = task.settings.out, stored_systems(task)
    if not systems:
        raise ScratchnetError(f"{out} has no finished run. Name some with --train.")
    by_size = [list(group) for _, group in itertools.groupby(systems, lambda one: one.size)]
    summaries = {
        split: [_compared(group, split, task) for group in by_size] for split in task.scored
    }
    tables = {}
    for split, of_split in summaries.items():
        for name in ("results", "comparisons", "equivalence"):
            if table := _joined(of_split, name):
                caption = f"{split}, {len(task.scored[split]):,} claims: {table.caption}"
                tables[f"{split}-{name}"] = replace(table, caption=caption)
    tables |= {"costs": _costs(systems), "recipes": _recipes(systems), "probe": _probe(systems)}
    tables = {name: table for name, table in tables.items() if table.rows}

    figures: list[tuple[str, Figure]] = []
    if len({rows for _, rows in (system.size for system in systems)}) > 1:
        with styled():
            figure = curves({split: list(_points(by_size, s)) for split, s in summaries.items()})
        figures.append(("Accuracy against training claims and minutes, without contrasts", figure))
        (out / "curves.png").write_bytes(image(figure, "png", dpi=110))
    caveats = list(_caveats(systems))
    report = Report("scratchnet and pretrained encoders", [*caveats, *_NOTES], tables, figures)
    for name in ("report.html", "report.md"):
        render(report, Output(out / name, overwrite=True))
    for table in tables.values():
        say("", f"{table.caption}:")
        print_table(table.text_rows())
    for caveat in caveats:
        say("", caveat)
    say("", f"The report is {out / 'report.html'}.")


def stored_systems(task: Task) -> list[Stored]:
    """Those with a finished run. They must all be about the task's claims."""
    found = [Stored.read(path.parent) for path in sorted(task.settings.out.glob(f"*/{ABOUT}"))]
    systems = [system for system in found if system.runs]
    scored, training = task.scored_hash(), dict[tuple[int, int], str]()
    for system in systems:
        usual = training.setdefault(system.size, system.about["training"])
        if system.about["scored"] != scored or system.about["training"] != usual:
            raise ScratchnetError(
                f"{system.folder} is a run on other claims. Give the same data and --scored as "
                "then, or use another --out."
            )
    return sorted(systems, key=lambda system: (system.size, _KINDS.index(system.about["kind"])))


def _caveats(systems: Sequence[Stored]) -> Iterator[str]:
    """Say what keeps these runs from being like for like."""
    if any(system.is_earlier for system in systems):
        yield _EARLIER
    networks = [system for system in systems if system.about["kind"] != "linear"]
    runs = [(system.name, run) for system in networks for run in system.runs.values()]
    on_gpu, on_cpu = (
        "; ".join(dict.fromkeys(name for name, run in runs if run.get("on_gpu") is wanted))
        for wanted in (True, False)
    )
    if on_gpu and on_cpu:
        yield f"Times can't be compared between a GPU ({on_gpu}) and a CPU ({on_cpu})."
    for system in systems:
        if cut := max(run.get("inputs_cut", 0) for run in system.runs.values()):
            yield f"{system.name}: {cut:,} scored inputs were too long for the model, and were cut."


def _compared(systems: Sequence[Stored], split: str, task: Task) -> Summary:
    """Ours is tested against each peer that read its text, or else against `linear`."""
    files = {s.name: [s.folder / f"{run}-{split}.csv" for run in s.runs] for s in systems}
    ours, peers, linear = ([s for s in systems if s.about["kind"] == k] for k in _KINDS)
    pairs = [(a.name, b.name) for a in ours for b in list(filter(a.reads_as, peers)) or linear]
    entries = list(itertools.starmap(Entry, files.items()))
    truth = Truth(claims=task.scored[split], evidence=task.evidence)
    summary = compared(entries, truth, allow_missing=False)
    return summary.asking(comparisons=pairs, margin=task.settings.margin)


def _joined(summaries: Sequence[Summary], name: str) -> Table | None:
    tables = [table for summary in summaries for table in summary.tables([name]).values()]
    return replace(tables[0], rows=[row for t in tables for row in t.rows]) if tables else None


def _points(by_size: Sequence[Sequence[Stored]], summaries: Sequence[Summary]) -> Iterator[Point]:
    for systems, summary in zip(by_size, summaries, strict=True):
        for system in systems:
            contrasts, rows = system.size
            if not contrasts:
                minutes = system.cost("training_seconds") / 60
                accuracy = summary.estimate(system.name, "accuracy")
                yield Point(system.system, rows, minutes, accuracy)


def _costs(systems: Sequence[Stored]) -> Table:
    rows: list[list[Cell]] = []
    for system in systems:
        hardware = "; ".join(sorted({run["hardware"] for run in system.runs.values()}))
        rows.append([system.name, *(system.cost(key) / COSTS[key][1] for key in _COSTS), hardware])
    header = ["System", *(COSTS[key][0] for key in _COSTS), "Hardware"]
    return Table("Costs, as means over seeds", header, rows)


def _recipes(systems: Sequence[Stored]) -> Table:
    rows: list[list[Cell]] = []
    for system in (system for system in systems if system.about["kind"] != "linear"):
        run = next(iter(system.runs.values()))
        finished = [trial for trial in system.trials if "failure" not in trial]
        minutes = sum(trial["cost"]["training_seconds"] for trial in finished) / 60
        precisions = {run.get("precision", "not recorded") for run in system.runs.values()}
        text = "not recorded" if system.is_earlier else _TEXT.format_map(system.about["text"])
        recipe = [f"{run['rate']:g}", run["epochs"], len(system.trials), minutes]
        rows.append([system.name, *recipe, "; ".join(sorted(precisions)), text])
    header = ["System", "Rate", "Epochs", "Trials", "Minutes of trials", "Precision", "Text"]
    return Table("Recipes", header, rows, "A recipe without trials was given, and not chosen.")


def _probe(systems: Sequence[Stored]) -> Table:
    rows: list[list[Cell]] = []
    for system in systems:
        probed = [run["minimal_pairs"] for run in system.runs.values() if "minimal_pairs" in run]
        if probed:
            rows.append([system.name, fmean(run["right"] / run["pairs"] for run in probed)])
    return Table("Minimal pairs with both claims right", ["System", "Share"], rows)
