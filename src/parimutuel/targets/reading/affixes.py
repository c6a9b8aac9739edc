"""The words in a file's or a column's name that say what it holds, and not whose it is."""

import re

from parimutuel.tables.header import fold

_HELD_OUT_WORDS = ["oof", "oofs", "val", "valid", "validation", "cv", "train", "holdout", "heldout"]
_TEST_WORDS = ["test", "sub", "subs", "subm", "submit", "submission", "submissions"]
_ROLES = dict.fromkeys(_HELD_OUT_WORDS, "oof") | dict.fromkeys(_TEST_WORDS, "test")
_NEUTRAL = re.compile(r"(?i)pred(s|ict|icted|ictions?)?|prob(s|as?|ability|abilities)?|logits?")
_BOOKKEEPING = re.compile(r"(?i)(k|cv)?[ _]?(fold|split|seed|repeat)s?([ _]?(id|no|idx))?|cv")
_TRUTH = re.compile(
    r"(?i)(y[ _]?)?(true|truth|actual|observed)s?([ _]?(y|label|class|value|target)s?)?"
    r"|y|gt|ground[ _]?truth|(label|target)s?"
)


def words_of(name: str) -> list[str]:
    name = re.sub(r"(?i)held[ _-]out", "heldout", name)
    return re.split(r"[ _.-]+", name)


def suggested_role(name: str) -> str | None:
    """Either "oof" or "test". The likes of `train` give way to any other word."""
    words = words_of(name.lower())
    for role in ("test", "oof"):
        if role in words:
            return role
    roles = {_ROLES[word] for word in words if word in _ROLES}
    if "test" in roles:
        return "test"
    return "oof" if roles else None


def without_affixes(name: str) -> str:
    """`lgbm_test_preds` and `oof_lgbm` both give `lgbm`."""
    return "_".join(word for word in words_of(name) if word and not _is_affix(word))


def _is_affix(word: str) -> bool:
    return word.lower() in _ROLES or word.lower() == "df" or bool(_NEUTRAL.fullmatch(word))


def says_predictions(name: str) -> bool:
    """Whether a file's name does, as `oof_a` and `a_preds` do. `X_train` and `X_test` do not."""
    words = set(words_of(name.lower())) - {"train"}
    return any(word in _HELD_OUT_WORDS or _NEUTRAL.fullmatch(word) for word in words)


def pairing_key(name: str) -> str:
    return fold(without_affixes(name))


def is_bookkeeping(name: str) -> bool:
    return bool(_BOOKKEEPING.fullmatch(name))


def is_truth_name(name: str) -> bool:
    return bool(_TRUTH.fullmatch(name))
