"""All that `auto` keeps. Saved files hold it in this order, so a change needs a migration."""

from parimutuel.core.layout import WIDTH, Layout, Number, Part, Values
from parimutuel.experts.calibration import Stretched, Suggestions
from parimutuel.experts.rules.auto.averages import Average
from parimutuel.experts.rules.auto.blends import Records
from parimutuel.experts.rules.auto.counts import Tally
from parimutuel.experts.rules.auto.dates import Calendar
from parimutuel.experts.rules.auto.equations import Equations
from parimutuel.experts.rules.auto.guard import Guard
from parimutuel.experts.rules.auto.history import History
from parimutuel.experts.rules.auto.judge import Judge, Ruling
from parimutuel.experts.rules.auto.regression import Fits
from parimutuel.experts.rules.auto.screen import Screen, Screening
from parimutuel.experts.rules.auto.verdicts import Truths
from parimutuel.experts.rules.auto.waves import Gauge, Waves


class Memory(Layout):
    """Of one series, or of all. Each of the two leaves some fields unused."""

    truths = Part(Truths)
    screen = Part(Screen)
    calendar = Part(Calendar)  # Of the sound truths.
    history = Part(History)
    tally = Part(Tally)
    records = Part(Records)
    blend_judge = Part(Judge)
    equations = Part(Equations)
    waves = Part(Waves)
    correction_judge = Part(Judge)
    suggestions = Part(Suggestions)
    guard = Part(Guard)


class Memo(Layout):
    """Of one round, from its forecast until its truth."""

    date = Number()
    experts_loss = Part(Average)  # In the series, as it stood.
    screening = Part(Screening)
    blends = Part(Ruling)
    spread = Number()  # The forecasts' mean distance from the blend.
    disagreement = Number()  # The same, weighted by skill.
    is_amount = Number()
    low = Number()  # What no correction goes below,
    high = Number()  # or above.
    fits = Part(Fits)
    gauge = Part(Gauge)
    corrections = Part(Ruling)
    unguarded = Part(Stretched)
    guarded = Values(WIDTH)
