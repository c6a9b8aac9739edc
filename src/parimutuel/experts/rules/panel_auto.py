"""Where pickles of the second design of `auto` look for it. See `core/old_pickles.py`."""

from parimutuel.core.old_pickles import Retired

PanelAuto = Retired
