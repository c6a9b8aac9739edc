"""One summary for several panels, such as a hub's targets."""

from dataclasses import replace
from functools import partial
from typing import Any

from parimutuel.core.errors import Note
from parimutuel.core.figures import figure
from parimutuel.report.charts.chart import Chart
from parimutuel.report.summary import Listing, MakeFigure, Picture, Summary


def summarise_bundle(title: str, lead: str, parts: list[tuple[str, str, Summary]]) -> Summary:
    """The first part in full, and a line for each. Parts come with a target and output type."""
    target, kind, main = parts[0]
    data = [{"target": target, "output_type": kind} | part.data for target, kind, part in parts]
    summary = Summary(
        title=f"{title}: {target} ({kind})",
        lead=f"{lead} {main.lead}",
        listings=list(main.listings),
        verdict=main.verdict,
        data=data[0] | {"targets": data},
        figures=list(main.figures),
        notes=list(main.notes),
    )
    if len(parts) == 1:
        return summary
    header = ["", "Score", "Tasks", "Combination", "Plain average", "Median", "p, against those"]
    overview = Listing("Every target", header, [_overview(part) for part in data], ours=0)
    summary.listings.insert(0, overview)
    for target, kind, part in parts[1:]:
        summary.notes += [note for note in part.notes if note.source]
        if part.figures:
            summary.figures.append(partial(_titled, f"{target} ({kind})", part.figures[0]))
    advice = "For another target in full, pass its name as {target}."
    if len({target for target, _, _ in parts}) > 1:
        summary.notes.append(Note(advice=advice))
    return summary


def _titled(part_name: str, make: MakeFigure) -> Chart | Picture:
    made = make()
    return replace(made, title=f"{part_name}. {made.title}")


def _overview(data: dict[str, Any]) -> list[str]:
    scores = [figure(data[name]["score"]) for name in ("combination", "mean", "median")]
    p_values = ", ".join(figure(data["gains"][rival]["p_value"], 3) for rival in ("mean", "median"))
    name = f"{data['target']} ({data['output_type']})"
    return [name, data["metric"], f"{data['combination']['rounds']:,}", *scores, p_values]
