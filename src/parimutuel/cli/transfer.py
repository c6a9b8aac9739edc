"""`parimutuel import`, `export` and `site`: their options."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from parimutuel.cli import options
from parimutuel.cli.serve import USUAL_FOLDER, Data, Database, needing_server

HubFolder = Annotated[Path, Argument(help="A hubverse folder, with hub-config in it.")]
Target = Annotated[str | None, Option(metavar="NAME", help="Take this target only.")]
Totals = Annotated[
    Path | None, options.file("A table of each total and part. The market is made to add up.")
]
Benchmarks = Annotated[
    list[str] | None, Option(metavar="MODEL", help="A model to score without using it. Repeatable.")
]
Ignored = Annotated[
    list[str] | None, Option(metavar="MODEL", help="A model to leave out. Repeatable.")
]


def import_hub(
    folder: HubFolder,
    data: Data = None,
    database: Database = None,
    name: Annotated[
        str | None,
        Option(
            "--name", metavar="NAME", help="How the contests' names start. By default the hub's."
        ),
    ] = None,
    target: Target = None,
    truth: options.Truth = None,
    benchmark: Benchmarks = None,
    ignore: Ignored = None,
    totals: Totals = None,
    public: Annotated[bool, Option("--public", help="Let anyone see the new contests.")] = False,
    schedule: Annotated[
        bool, Option("--schedule", help="Also open the rounds to come, each on its day.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Bring a forecast hub into a hosted market. Running it again takes only what is new."""
    with needing_server():
        from parimutuel.server.runtime import launch
        from parimutuel.server.runtime.settings import Site
    from parimutuel.cli.output import show

    with launch.prepared(Site(data or USUAL_FOLDER, database)):
        from parimutuel.server.transfer.commands import bring_in

        summary = bring_in(
            folder,
            name=name,
            target=target,
            truth=truth,
            totals=totals,
            benchmark=benchmark or [],
            ignore=ignore or [],
            public=public,
            schedule=schedule,
        )
    show(summary, as_json=as_json)


def export(
    contest: Annotated[
        str, Argument(help="A contest's name, as in its address; or with --hub, a hub's.")
    ],
    folder: Annotated[Path, Argument(help="The folder to make.")],
    hub: Annotated[bool, Option("--hub", help="A hubverse folder, not plain tables.")] = False,
    data: Data = None,
    database: Database = None,
) -> None:
    """Write a hosted contest, or a whole hub, as a folder."""
    with needing_server():
        from parimutuel.server.runtime import launch
        from parimutuel.server.runtime.settings import Site

    with launch.in_use(Site(data or USUAL_FOLDER, database)):
        from parimutuel.server.transfer.commands import take_out

        told = take_out(contest, folder, as_hub=hub)
    print(told)


def site(
    folder: HubFolder,
    out: Annotated[Path, Argument(help="The folder to write: a new one, or an earlier site's.")],
    target: Target = None,
    truth: options.Truth = None,
    benchmark: Benchmarks = None,
    ignore: Ignored = None,
    totals: Totals = None,
    as_json: options.Json = False,
) -> None:
    """Write a forecast hub's forecasts and scores as a static web site."""
    with needing_server():
        from parimutuel.server.static_site.build import build
    from parimutuel.cli.output import show

    summary = build(
        folder,
        out,
        target=target,
        truth=truth,
        totals=totals,
        benchmark=benchmark or [],
        ignore=ignore or [],
    )
    show(summary, as_json=as_json)
