"""A text file's bytes as UTF-8, from whichever encoding it was saved in."""

from charset_normalizer import from_bytes

from parimutuel.tables.source import Source

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # Those that spreadsheets write.
_SIGNATURES = {
    b"PK\x03\x04": "a workbook or an archive; end its name in .xlsx, .ods or .zip",
    b"\xd0\xcf\x11\xe0": "a workbook; end its name in .xls",
    b"PAR1\x15": "Parquet; end its name in .parquet",
    b"ARROW1\0": "Feather; end its name in .feather",
    b"\x93NUMPY": "an array; end its name in .npy",
    b"\x1f\x8b": "compressed; end its name in .gz",
}


def as_utf8(source: Source, data: bytes, encoding: str | None) -> bytes:
    """`encoding` is the one that the user named, if any."""
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            raise source.fault(f"the file is not text, but {kind}")
    text = _decode_as(source, data, encoding) if encoding else _decode(data)
    if text is None or "\0" in text:
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise source.fault(
            f"the file is not text in {tried}",
            advice="save it as CSV, or name its encoding, as in {encoding:shift-jis}",
        )
    return data if len(text) == len(data) and data.isascii() else text.encode()  # Saves a copy.


def _decode(data: bytes) -> str | None:
    # A table is not prose, and its likeness to prose would put Windows-1252 before some valid
    # UTF-8. With no sample to judge, a byte-order mark decides, and then UTF-8 comes first.
    match = from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    return None if match is None else str(match)


def _decode_as(source: Source, data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except LookupError:
        raise source.fault(f"{encoding!r} is no known encoding", advice="see {encoding}") from None
    except UnicodeError:
        return None
