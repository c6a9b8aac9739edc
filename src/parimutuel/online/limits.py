"""The sizes beyond which the online learners refuse to work."""

# Up to this size no square, product or sum inside a learner can overflow.
MAX_VALUE = 1e50
# Numbers in one linear model: features × classes × tasks or nodes. 8 GB.
MAX_WEIGHTS = 10**9
# The side of a ridge regression's square factor: 0.8 GB and 3.2 GB.
MAX_RIDGE_FEATURES = 10_000
MAX_RIDGE_EXAMPLES = 20_000
MAX_STORED_EXAMPLES = 1_000_000
MAX_TASKS = 5_000
MAX_NODES = 100_000


def check_size(size: int, limit: int, what: str, advice: str = "") -> None:
    if size > limit:
        raise ValueError(f"that makes {size:,} {what}; the limit is {limit:,}. {advice}".strip())
