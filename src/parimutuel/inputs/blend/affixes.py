"""The words in a file's or a column's name that say what it holds, and not whose it is."""

import re

from parimutuel.tables.header import fold

_ROLES = dict.fromkeys(["oof", "oofs", "val", "valid", "validation", "cv", "train"], "oof")
_ROLES |= dict.fromkeys(["holdout", "heldout"], "oof")
_ROLES |= dict.fromkeys(["test", "sub", "subm", "submit", "submission", "submissions"], "test")
_NEUTRAL = re.compile(r"(?i)pred(s|ict|icted|ictions?)?|prob(s|as?|ability|abilities)?|logits?")
_BOOKKEEPING = re.compile(r"(?i)(k|cv)?[ _]?(fold|split|seed|repeat)s?([ _]?(id|no|idx))?|cv")
_TRUTH = re.compile(
    r"(?i)(y[ _]?)?(true|truth|actual|observed)s?([ _]?(y|label|class|value|target)s?)?"
    r"|y|gt|ground[ _]?truth|(label|target)s?"
)


def words_of(name: str) -> list[str]:
    return re.split(r"[ _.-]+", re.sub(r"(?i)held[ _-]out", "heldout", name))


def suggested_role(name: str) -> str | None:
    """Either "oof" or "test". The likes of `train` give way to any other word."""
    words = [word for word in words_of(name.lower()) if word in _ROLES]
    words.sort(key=lambda word: (word not in {"oof", "test"}, _ROLES[word] == "oof"))
    return _ROLES[words[0]] if words else None


def without_affixes(name: str) -> str:
    """`lgbm_test_preds` and `oof_lgbm` both give `lgbm`."""
    words = words_of(name)
    return "_".join(
        it for it in words if it and it.lower() not in _ROLES and not _NEUTRAL.fullmatch(it)
    )


def pairing_key(name: str) -> str:
    return fold(without_affixes(name))


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name))


def is_truth_name(name: str) -> bool:
    return bool(_TRUTH.fullmatch(name))
