"""Where the first release's pickles look for two classes. See `core/old_pickles.py`."""

from parimutuel.experts.learners import Learners, OpenRound

Desk = Learners
Ticket = OpenRound
