"""What the hubverse's own tools make of an export, and whether it moves in again whole."""

import json
from pathlib import Path

import hubdata
import jsonschema
import pandas as pd
import pytest
from hubdata.connect_target_data import connect_target_data
from hubdata.create_target_data_schema import TargetType

from parimutuel.server.models import Contest
from parimutuel.server.scoring import standings

SCHEMAS = Path(__file__).parents[2] / "shared/data/hubs/schemas"
SERVERS_MODELS = ["parimutuel-market", "parimutuel-mean", "parimutuel-median"]


def config(folder, name):
    return json.loads(Path(folder, "hub-config", f"{name}.json").read_text())


def read_schema(version, name):
    if not SCHEMAS.is_dir():
        pytest.skip("needs the hubverse's schemas")
    return json.loads((SCHEMAS / f"{version}-{name}").read_text())


def assert_valid(folder):
    """Against the schemas that it declares, where this machine has them."""
    for name in ("admin", "tasks", "target-data"):
        if SCHEMAS.is_dir() and Path(folder, "hub-config", f"{name}.json").exists():
            given = config(folder, name)
            jsonschema.validate(given, read_schema(*given["schema_version"].split("/")[-2:]))


def opened(folder):
    """Every model's rows, as hubdata reads them."""
    assert_valid(folder)
    for kind, name in [("TIME_SERIES", "time-series"), ("ORACLE_OUTPUT", "oracle-output")]:
        if list(Path(folder, "target-data").glob(f"{name}*")):
            assert len(connect_target_data(Path(folder), TargetType[kind]).to_table())
    return hubdata.connect_hub(Path(folder)).to_table().to_pandas()


def teams_rows(rows):
    rows = rows[~rows.model_id.isin(SERVERS_MODELS)]
    return rows.sort_values(sorted(rows), ignore_index=True)[sorted(rows)]


def standings_of(contest):
    data = standings.read(contest)
    rows = pd.DataFrame(data["entrants"]).drop(columns="id").set_index("name")
    baselines = {name: data[name]["score"] for name in ("market", "mean", "median")}
    return rows[rows.coverage.fillna(0) > 0].sort_index(), baselines


def assert_same_standings(hub, other, *, with_market=True):
    """The market and its credit also depend on the hour at which each truth came."""
    ours, theirs = (Contest.objects.filter(hub__name=name).order_by("pk") for name in (hub, other))
    assert [own.name.removeprefix(hub) for own in ours] == [
        own.name.removeprefix(other) for own in theirs
    ]
    for first, second in zip(ours, theirs, strict=True):
        rows, baselines = standings_of(first)
        rows_again, baselines_again = standings_of(second)
        compared = [name for name in rows if with_market or name not in {"credit", "market_score"}]
        pd.testing.assert_frame_equal(rows[compared], rows_again[compared], obj=first.name)
        if not with_market:
            baselines["market"] = baselines_again["market"]
        assert baselines_again == pytest.approx(baselines)
