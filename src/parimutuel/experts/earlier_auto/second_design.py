"""The state that the second release saved. Nearly all of it has a place in today's."""

from parimutuel.core.arrays import Floats
from parimutuel.core.layout import WIDTH, Layout, Number, Part, Rows, Values
from parimutuel.experts.losses import Loss
from parimutuel.experts.rounds import Sizes
from parimutuel.experts.rules.auto import guard
from parimutuel.experts.rules.auto.blends import Records
from parimutuel.experts.rules.auto.dates import Calendar
from parimutuel.experts.rules.auto.equations import Equations
from parimutuel.experts.rules.auto.history import Errors
from parimutuel.experts.rules.auto.judge import Judge
from parimutuel.experts.rules.auto.state import Memory


class _Average(Layout):
    count = Number()
    total = Number()


class _Sums(Layout):
    count = Number()
    loss = Number()
    miss = Number()
    spread = Number()
    n_negative = Number()
    truths = Values(WIDTH)
    errors = Part(Errors)


class _Memory(Layout):
    screen_calendar = Part(Calendar)
    attended = Rows()
    refuted = Rows()
    just_refuted = Rows()
    widest_borne_out = Rows()
    error = Part(_Average)
    last_truth = Part(_Average)
    n_kept = Number()
    n_near = Number()
    n_far = Number()
    farthest = Number()
    n_far_dates = Number()
    earlier_farthest = Number()
    calendar = Part(Calendar)
    latest = Part(_Sums)
    recent = Part(_Sums)
    usual = Part(_Sums)
    lasting = Part(_Sums)
    records = Part(Records)
    blend_judge = Part(Judge)
    equations = Part(Equations)
    correction_squares = Number()
    correction_gains = Values(2, 3)  # In all, and on the latest date.
    unlearnt = Rows()
    deficit = Number()
    worst_date = Number()
    anchor_loss = Number()
    latest_date = Number()


def sizes(loss: Loss) -> Sizes:
    width = len(loss.levels)
    memo = 60 + 19 * width  # Only its length matters, since open rounds are issued again.
    return Sizes(*_Memory.size(width), memo=memo, common=True)


def carry_over(
    rows: Floats, values: Floats, n_truths: float, loss: Loss, own: Memory, common: Memory
) -> None:
    """The common memory is carried over as a series' is."""
    old = _Memory(rows, values, len(loss.levels))
    own.take(old)
    own.calendar.n_truths += n_truths
    own.truths.take(old)
    own.truths.calendar.take(old.screen_calendar)
    own.screen.take(old)
    _carry_history(old, own)
    _start_waves(old, own)

    judge = own.correction_judge
    judge.squares = old.correction_squares
    judge.gains[:3], judge.latest_gains[:3] = old.correction_gains
    own.guard.take(old)
    guard.resume(own.guard, old.deficit, old.anchor_loss, slack=0.02)


def _carry_history(old: _Memory, own: Memory) -> None:
    past = own.history
    past.n_latest = old.latest.count
    past.latest_truths[:] = old.latest.truths
    past.recent_errors.take(old.recent.errors)
    past.lasting_errors.take(old.lasting.errors)
    past.miss.count, past.miss.total = old.usual.count, old.usual.miss
    past.experts_loss.count, past.experts_loss.total = old.lasting.count, old.lasting.loss
    past.spread = old.lasting.spread
    own.tally.n_negative = old.lasting.n_negative


def _start_waves(old: _Memory, own: Memory) -> None:
    """From the nearest sums that it kept."""
    waves = own.waves
    waves.level.total, waves.level.count = abs(old.lasting.truths[0]), old.lasting.count
    if old.recent.miss:
        waves.lag.count = old.recent.count
        waves.lag.total = old.recent.count * old.recent.errors.totals[0] / old.recent.miss
