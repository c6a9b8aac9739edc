"""Where a whole hub's archive keeps what is no part of the hubverse's standard."""

from pathlib import Path

RECORDS = "auxiliary-data/parimutuel"
HUB_RECORD = f"{RECORDS}/hub.json"
ORIGINALS = f"{RECORDS}/originals"  # Files as they came, where the archive has others in place.
GIVEN_TRUTH = f"{RECORDS}/given-truth"  # A table that an import read in place of `target-data`.
# Among a contest's records.
CEILINGS = "ceilings.csv"
NAMES = "names.csv"
# The models that hold what the server published, by its name for each.
SERVERS_MODELS = {name: f"parimutuel-{name}" for name in ("market", "mean", "median")}


def contest_record(contest: str, path: str) -> str:
    return f"{RECORDS}/contests/{contest}/{path}"


def is_archive(folder: Path) -> bool:
    return (folder / HUB_RECORD).is_file()


def servers_models(folder: Path) -> list[str]:
    """Those that the folder holds, if it is a whole hub's archive."""
    if not is_archive(folder):
        return []
    output = folder / "model-output"
    return [model for model in SERVERS_MODELS.values() if (output / model).is_dir()]
