"""Names cut to fit beside a plot, such that no two read alike."""

from collections import Counter
from collections.abc import Sequence
from os.path import commonprefix

from parimutuel.report.summary import printable

_LEAD = 4  # The characters that are kept before the first at which two names differ.


def shortened(names: Sequence[object], longest: int = 24) -> list[str]:
    texts = [printable(" ".join(str(name).split())) for name in names]
    cuts = [_without_middle(text, longest) for text in texts]
    short = []
    for text, cut in zip(texts, cuts, strict=True):
        alike = {other for other, its_cut in zip(texts, cuts, strict=True) if its_cut == cut}
        short.append(_from_difference(text, list(alike), longest) if len(alike) > 1 else cut)
    counts = Counter(short)
    return [f"{text} ({n})" if counts[text] > 1 else text for n, text in enumerate(short, 1)]


def _from_difference(text: str, alike: list[str], longest: int) -> str:
    n_shared = len(commonprefix(alike))  # noqa: RUF071 (These are names, not paths.)
    start = max(0, n_shared - _LEAD)
    return _without_middle(f"…{text[start:]}", longest)


def _without_middle(text: str, longest: int) -> str:
    half = longest // 2
    return f"{text[: half - 1]}…{text[-half:]}" if len(text) > longest else text
