"""An entrant's side of a hosted market."""

import os
import re
import time
from collections.abc import Container
from typing import Any
from urllib.parse import quote

import httpx
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

from parimutuel.client.addresses import Address
from parimutuel.client.deadlines import ListedRound, refuse_if_likely_late
from parimutuel.client.proxies import proxy_variables
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.tables.columnar import read_frame
from parimutuel.tables.source import Source, as_source
from parimutuel.tables.write import unescaped

_PATIENCE = 300  # Seconds to wait for an answer, or for the market's prediction.
_POLL_EVERY = 0.5  # seconds
_WRITERS = {
    "parquet": pyarrow.parquet.write_table,
    "csv": pyarrow.csv.write_csv,
    "arrow": pyarrow.feather.write_feather,
}


class ServerError(OSError):
    """A server could not be reached, or turned a request down.

    Attributes:
        status: That of its answer, such as 409 for a closed round or 429 for a spent quota.
            None if there was no answer.
    """

    def __init__(self, text: str, status: int | None = None) -> None:
        super().__init__(text)
        self.status = status


class Client:
    """A contest or a hub of a hosted market. Tables come back as pandas frames, with ids as text.

    Every method can raise `ServerError`. A `round` can be left out when the address names one,
    or only one is open. A hub has `rounds`, `submit` and `receipts`; its templates, markets and
    standings are each contest's own.

    Args:
        contest: The address of the contest's or the hub's page, or of a round's.
        token: An entrant's token; by default `PARIMUTUEL_TOKEN`. Public contests need none to read.
    """

    def __init__(self, contest: str, *, token: str | None = None) -> None:
        address = Address.of(contest)
        token = (token or os.environ.get("PARIMUTUEL_TOKEN", "")).strip()
        if not re.fullmatch(r"[\w-]*", token, re.ASCII):
            raise InputError("the token holds characters that no token has; copy it again")
        self._host = address.host
        self._base = f"{address.host}/api/{address.sort}/{address.name}"
        self._is_hub = address.sort == "hubs"
        self._round = address.round
        self._round_in_hand: str | None = None  # Whose template is being filled in.
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def rounds(self) -> pd.DataFrame:
        """Each round's `name`, `closes`, `state` and number of `questions`."""
        columns = ["name", "closes", "state", "questions"]
        found = pd.DataFrame(self._ask("GET", "/rounds").json(), columns=columns)
        return found.assign(closes=pd.to_datetime(found["closes"], format="ISO8601", utc=True))

    def template(self, round: str | None = None) -> pd.DataFrame:
        """The questions' ids, and the empty columns to fill in."""
        self._require_contest("template")
        name = round or self._round
        if not name:
            name = self._round_in_hand = _only_open(self._listed_rounds()).name
        return self._table(f"{self._round_path(name)}/template.csv")

    def submit(
        self, predictions: object, round: str | None = None, *, check: bool = False
    ) -> dict[str, Any]:
        """Upload a file, or a pandas or Polars frame.

        Args:
            round: By default the one in the address, or the one whose template was just fetched,
                or the only open one. Just after a deadline, the next round must be named.
                A hubverse file that is sent to a hub names its own round.
            check: Only see whether it would be accepted, which spends no quota.

        Returns:
            `round`, the number `answered`, `notes` and, unless it was a check, `receipt`,
            `entrant`, `arrived` and `sha256`. A hub adds the number answered in each of its
            `contests`.

        Raises:
            InputError: For the table's first fault. Its notes list the others.
        """
        source = as_source(predictions, "predictions")
        name, notes = self._destination(round)
        path = "/check" if check else "/submissions"
        if self._is_hub:
            files = {"file": _as_file(source, self._frame_format(source))}
            fields = {"round": name} if name else {}
        else:
            files = {"file": _as_file(source, "parquet")}
            fields = {}
            path = self._round_path(name) + path
        answer = self._ask("POST", path, files=files, data=fields, expecting={422})
        if answer.status_code == 422:
            raise _faults_in(source, answer)
        if not check:
            self._round_in_hand = None
        reply = answer.json()
        return {"round": name} | reply | {"notes": reply["notes"] + notes}

    def receipts(self, round: str | None = None) -> pd.DataFrame:
        """Your uploads to a round; after its close, also every other that counted.

        A hub gives only your own, with their `round`, and by default those to every round.
        """
        columns = ["receipt", "entrant", "arrived", "sha256", "answered"]
        if self._is_hub:
            name = round or self._round
            own = self._ask("GET", "/submissions").json()
            found = [receipt for receipt in own if not name or receipt["round"] == name]
            return pd.DataFrame(found, columns=[*columns, "round"])
        found = self._ask("GET", f"{self._round_path(round)}/submissions").json()
        return pd.DataFrame(found, columns=columns)

    def market(self, round: str | None = None) -> pd.DataFrame:
        """The market's prediction, by default for the round that closed last. Waits for it."""
        self._require_contest("market")
        round = round or self._round
        if round is None:
            closed = [found for found in self._listed_rounds() if found.is_closed]
            if not closed:
                raise ServerError("no round has closed yet", 409)
            round = closed[-1].name
        return self._table(f"{self._round_path(round)}/market.csv")

    def standings(self) -> pd.DataFrame:
        """The entrants in order of rank, with `skill`, `score`, `coverage` and `credit`."""
        self._require_contest("standings")
        columns = ["rank", "name", "skill", "skill_error", "score", "coverage", "credit"]
        return pd.DataFrame(self._ask("GET", "/standings").json()["entrants"], columns=columns)

    def _require_contest(self, what: str) -> None:
        if self._is_hub:
            names = [contest["name"] for contest in self._ask("GET", "").json()["contests"]]
            raise InputError(
                f"each of a hub's contests has its own {what}; use the address "
                f"{self._host}/contests/NAME, with one of {listed(names, len(names))}"
            )

    def _frame_format(self, source: Source) -> str:
        """One that the hub takes. A file is sent as it is."""
        formats = [] if source.path else self._ask("GET", "").json()["file_formats"]
        return next((name for name in _WRITERS if name in formats), "parquet")

    def _listed_rounds(self) -> list[ListedRound]:
        """In the order of their deadlines."""
        return [ListedRound.of(fields) for fields in self._ask("GET", "/rounds").json()]

    def _destination(self, round: str | None) -> tuple[str | None, list[str]]:
        """The round that an upload is for, and what to say if that had to be assumed."""
        if round and self._round and str(round) != self._round:
            text = f"the address is that of the round {self._round!r}, not of {round!r}"
            raise InputError(text, advice="use the contest's address, or leave out {round}")
        if name := round or self._round or self._round_in_hand:
            return name, []
        if self._is_hub:  # The file says.
            return None, []
        rounds = self._listed_rounds()
        current = _only_open(rounds)
        closed = [found for found in rounds if found.is_closed]
        if not closed:
            return current.name, []
        last = closed[-1]
        refuse_if_likely_late(last, current)
        note = f"This is for {current.name!r}, since {last.name!r} closed at {last.deadline}."
        return current.name, [note]

    def _round_path(self, name: str | None) -> str:
        name = name or self._round or _only_open(self._listed_rounds()).name
        return "/rounds/" + quote(str(name), safe="")

    def _table(self, path: str) -> pd.DataFrame:
        contest = self._ask("GET", "").json()
        answer = self._get_when_made(path)
        id_types = dict.fromkeys(contest["id"], "string")
        types = id_types | dict.fromkeys(contest["columns"], "float64")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(answer.content),
            pyarrow.csv.ReadOptions(column_names=list(types), skip_rows=1),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )
        ids = {name: unescaped(table[name]).to_pandas() for name in contest["id"]}
        return table.to_pandas().assign(**ids)

    def _get_when_made(self, path: str) -> httpx.Response:
        """The server answers 202 while it is making the market's prediction."""
        give_up_at = time.monotonic() + _PATIENCE
        while True:
            answer = self._ask("GET", path)
            if answer.status_code != 202:
                return answer
            if time.monotonic() > give_up_at:
                raise ServerError("the market's prediction is still being made", 202)
            time.sleep(_POLL_EVERY)

    def _ask(
        self, method: str, path: str, expecting: Container[int] = (), **body: Any
    ) -> httpx.Response:
        try:
            with _connection() as http:
                answer = http.request(method, self._base + path, headers=self._headers, **body)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            text = f"no answer from {self._host}: {error}"
            if variables := proxy_variables():
                text += f"; check the proxy in {variables}, or list this host in NO_PROXY"
            raise ServerError(text) from None
        if answer.is_success or answer.status_code in expecting:
            return answer
        raise ServerError(self._reason(answer), answer.status_code)

    def _reason(self, answer: httpx.Response) -> str:
        if answer.status_code == 401 and not self._headers:
            return "this needs a token in PARIMUTUEL_TOKEN; make one on your model's page"
        if answer.is_redirect:
            return f"{self._host} has moved to {answer.headers['location']}; use that address"
        if answer.headers.get("content-type", "").startswith("application/json"):
            errors = answer.json().get("errors", [])
            return " ".join(error["message"] for error in errors) or answer.text
        return f"{self._host} answered {answer.status_code} {answer.reason_phrase}"


def _connection() -> httpx.Client:
    """httpx sets up every proxy that the environment names, even one that will not be used."""
    try:
        return httpx.Client(timeout=_PATIENCE)
    except ImportError:
        variables = proxy_variables()
        advice = "install what a SOCKS proxy needs with pip install 'httpx[socks]'"
    except (ValueError, httpx.InvalidURL):
        variables = proxy_variables(with_exceptions=True)
        advice = "give a proxy as http://HOST:PORT"
    place = variables or "the system's settings"
    raise ServerError(f"the proxy in {place} cannot be used; {advice}, or unset it")


def _only_open(rounds: list[ListedRound]) -> ListedRound:
    found = [round for round in rounds if round.state == "open"]
    if not found:
        raise ServerError("no round is open", 409)
    if len(found) > 1:
        names = listed([round.name for round in found])
        raise InputError(f"the rounds {names} are open", advice="choose with {round}")
    return found[0]


def _as_file(source: Source, frame_format: str) -> tuple[str, bytes]:
    """The name and the bytes to upload."""
    if source.path:
        if not source.path.is_file():
            raise source.fault("no such file")
        return source.title, source.path.read_bytes()
    grid = read_frame(source)
    file = pa.BufferOutputStream()
    _WRITERS[frame_format](pa.table(grid.columns, names=grid.header), file)
    return f"predictions.{frame_format}", file.getvalue().to_pybytes()


def _faults_in(source: Source, refusal: httpx.Response) -> InputError:
    """The first fault that the server found, with the others as its notes."""
    unit = "line" if source.path else "row"
    first, *others = (
        InputError(
            error["message"],
            source=source.name,
            line=error["line"],
            column=error["column"],
            unit=unit,
        )
        for error in refusal.json()["errors"]
    )
    for other in others:
        first.add_note(str(other))
    return first
