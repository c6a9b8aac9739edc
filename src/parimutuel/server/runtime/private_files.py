"""Files of secrets in the data folder."""

from pathlib import Path

from parimutuel.core.files import replacing


def write_private(path: Path, text: str) -> None:
    """Whole or not at all, and readable by its owner alone."""
    with replacing(path) as draft:
        draft.touch(mode=0o600)
        draft.write_text(f"{text}\n")
