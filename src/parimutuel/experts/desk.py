"""The names under which pickles from 0.1.0 look for two classes. Nothing else imports this."""

from parimutuel.experts.learners import Learners, OpenRound

Desk, Ticket = Learners, OpenRound
