"""`parimutuel submit`: its options."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def submit(
    file: Annotated[
        Path, Argument(help="The predictions: a template filled in, or a hubverse file.")
    ],
    to: Annotated[
        str,
        Option(
            metavar="URL", help="The address of a contest, a round or a hub.", show_default=False
        ),
    ],
    round_name: Annotated[
        str | None,
        Option(
            "--round", metavar="NAME", help="Needed if several are open, or one has just closed."
        ),
    ] = None,
    check: Annotated[
        bool, Option("--check", help="Only check the file, spending no quota.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the receipt as JSON.")] = False,
) -> None:
    """Send predictions to a hosted market, with the token in PARIMUTUEL_TOKEN."""
    from parimutuel.client.client import Client
    from parimutuel.core.checks import plural
    from parimutuel.report.summary import printable

    reply = Client(to).submit(file, round_name, check=check)
    if as_json:
        print(json.dumps(reply, indent=2))
        return
    answers = f"{plural(reply['answered'], 'question')} of {reply['round']}"
    if check:
        lines = [f"{file} is valid, and answers {answers}. It has not been submitted."]
    else:
        lines = [
            f"{reply['entrant']} has answered {answers}.",
            f"Receipt: {reply['receipt']}",
            f"SHA-256: {reply['sha256']}",
        ]
    lines += [f"  {contest}: {count:,}" for contest, count in reply.get("contests", {}).items()]
    print("\n".join(printable(line) for line in lines + reply["notes"]))
