"""`auto`, the default rule. `rule.py` has its steps, and `state.py` what it keeps.

It keeps the same memory twice: for the round's own series, and in common for all. Within a date,
the common memory only adds to sums what each round's memo holds. So the order of the truths does
not matter, and sums made apart can be added up. The past is discounted when a new date begins.
"""

from parimutuel.core.old_pickles import Retired
from parimutuel.experts.rules.auto import settings

__all__ = ["settings"]

Auto = Retired  # Where pickles of the first design look for their rule. Today's is in `rule.py`.
