"""An entrant's side of a hosted market."""

import os
import re
import time
from typing import Any
from urllib.parse import quote

import httpx
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError
from parimutuel.tables.columnar import read_frame
from parimutuel.tables.source import as_source
from parimutuel.tables.write import parquet_bytes, unescaped

_ADDRESS = re.compile(r"(https?://[^/]+)(?:/api)?/contests/([^/?#]+)(?:[/?#].*)?")
_PATIENCE = 300  # seconds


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
    """One contest of a hosted market. Tables come back as pandas frames, with ids as text.

    Every method can raise `ServerError`. A `round` can be left out when only one is open.

    Args:
        contest: The address of the contest's page.
        token: An entrant's token; by default `PARIMUTUEL_TOKEN`. Public contests need none to read.
    """

    def __init__(self, contest: str, *, token: str | None = None) -> None:
        if not (found := _ADDRESS.fullmatch(contest.strip())):
            raise InputError(f"{contest!r} is not an address like https://HOST/contests/NAME")
        token = (token or os.environ.get("PARIMUTUEL_TOKEN", "")).strip()
        if not re.fullmatch(r"[\w-]*", token, re.ASCII):
            raise InputError("the token holds characters that no token has; copy it again")
        self._host, self._base = found[1], f"{found[1]}/api/contests/{found[2]}"
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def rounds(self) -> pd.DataFrame:
        """Each round's `name`, `closes`, `state` and number of `questions`."""
        columns = ["name", "closes", "state", "questions"]
        found = pd.DataFrame(self._ask("GET", "/rounds").json(), columns=columns)
        return found.assign(closes=pd.to_datetime(found["closes"], format="ISO8601", utc=True))

    def template(self, round: str | None = None) -> pd.DataFrame:
        """The questions' ids, and the empty columns to fill in."""
        return self._table(f"{self._round(round)}/template.csv")

    def submit(
        self, predictions: Any, round: str | None = None, *, check: bool = False
    ) -> dict[str, Any]:
        """Upload a file, or a pandas or Polars frame.

        Args:
            check: Only see whether it would be accepted, which spends no quota.

        Returns:
            `round`, the number `answered`, `notes` and, unless it was a check, `receipt`,
            `entrant`, `arrived` and `sha256`.

        Raises:
            InputError: For the table's first fault. Its notes list the others.
        """
        source, name = as_source(predictions, "predictions"), round or self._only_open_round()
        if source.path and not source.path.is_file():
            raise source.fault("no such file")
        file = (source.title, source.path.read_bytes()) if source.path else _as_file(source)
        path = f"{self._round(name)}/{'check' if check else 'submissions'}"
        answer = self._ask("POST", path, files={"file": file}, expecting={422})
        if answer.status_code == 422:
            where = {"source": source.name, "unit": "line" if source.path else "row"}
            errors = [
                InputError(it["message"], line=it["line"], column=it["column"], **where)
                for it in answer.json()["errors"]
            ]
            for other in errors[1:]:
                errors[0].add_note(str(other))
            raise errors[0]
        return {"round": name} | answer.json()

    def receipts(self, round: str | None = None) -> pd.DataFrame:
        """Your uploads to a round; after its close, also every other that counted."""
        found = self._ask("GET", f"{self._round(round)}/submissions").json()
        return pd.DataFrame(found, columns=["receipt", "entrant", "arrived", "sha256", "answered"])

    def market(self, round: str | None = None) -> pd.DataFrame:
        """The market's prediction, by default for the round that closed last. Waits for it."""
        if round is None:
            if not (closed := self._names({"closing", "closed"})):
                raise ServerError("no round has closed yet", 409)
            round = closed[-1]
        return self._table(f"{self._round(round)}/market.csv")

    def standings(self) -> pd.DataFrame:
        """The entrants in order of rank, with `skill`, `score`, `coverage` and `credit`."""
        columns = ["rank", "name", "skill", "skill_error", "score", "coverage", "credit"]
        return pd.DataFrame(self._ask("GET", "/standings").json()["entrants"], columns=columns)

    def _names(self, states: set[str]) -> list[str]:
        return [it["name"] for it in self._ask("GET", "/rounds").json() if it["state"] in states]

    def _only_open_round(self) -> str:
        if not (names := self._names({"open"})):
            raise ServerError("no round is open", 409)
        if len(names) > 1:
            raise InputError(f"the rounds {listed(names)} are open", advice="choose with {round}")
        return names[0]

    def _round(self, name: str | None) -> str:
        return f"/rounds/{quote(str(name or self._only_open_round()), safe='')}"

    def _table(self, path: str) -> pd.DataFrame:
        about, end = self._ask("GET", "").json(), time.monotonic() + _PATIENCE
        while (answer := self._ask("GET", path)).status_code == 202:
            if time.monotonic() > end:
                raise ServerError("the market's prediction is still being made", 202)
            time.sleep(0.5)
        types = dict.fromkeys(about["id"], "string") | dict.fromkeys(about["columns"], "float64")
        table = pyarrow.csv.read_csv(
            pa.BufferReader(answer.content),
            pyarrow.csv.ReadOptions(column_names=list(types), skip_rows=1),
            convert_options=pyarrow.csv.ConvertOptions(column_types=types),
        )
        ids = {name: unescaped(table[name]).to_pandas() for name in about["id"]}
        return table.to_pandas().assign(**ids)

    def _ask(self, method: str, path: str, expecting: Any = (), **body: Any) -> httpx.Response:
        try:
            answer = httpx.request(
                method, self._base + path, headers=self._headers, timeout=_PATIENCE, **body
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise ServerError(f"no answer from {self._host}: {error}") from None
        if answer.is_success or answer.status_code in expecting:
            return answer
        raise ServerError(self._reason(answer), answer.status_code)

    def _reason(self, answer: httpx.Response) -> str:
        if answer.status_code == 401 and not self._headers:
            return "this needs a token in PARIMUTUEL_TOKEN; make one on your model's page"
        if answer.is_redirect:
            return f"{self._host} has moved to {answer.headers['location']}; use that address"
        if answer.headers.get("content-type", "").startswith("application/json"):
            return " ".join(it["message"] for it in answer.json().get("errors", [])) or answer.text
        return f"{self._host} answered {answer.status_code} {answer.reason_phrase}"


def _as_file(source: Any) -> tuple[str, bytes]:
    grid = read_frame(source)
    return "predictions.parquet", parquet_bytes(pa.table(grid.columns, names=grid.header))
