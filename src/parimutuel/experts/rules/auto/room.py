"""Rows that a round is worked out in. Nothing is kept here from one call to the next."""

from parimutuel.core.layout import WIDTH, Layout, Rows
from parimutuel.experts.rules.auto.judge import MOST_CANDIDATES


class Room(Layout):
    spare = Rows()  # What the functions that all rules use may overwrite.
    ranks = Rows(WIDTH)  # At each level, the experts by rising forecast.
    votes = Rows()  # How much each one counts: less than 1 for a copy.
    kept = Rows()  # 1 for those awake whom the screen lets through.
    heard = Rows()  # The same, with the dissenters.
    unheard = Rows()  # The rest of those awake.
    weights = Rows(MOST_CANDIDATES)  # In each blend.
    trust = Rows()  # Each one's weight in the screen's centre.
    gaps = Rows()  # Each forecast's distance from that centre, or from the blend.
    order = Rows()  # For ranking anything else.
