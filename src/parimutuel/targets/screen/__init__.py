"""Finding wild values, such as -999 or a number in the wrong unit, to set them aside."""

from typing import NamedTuple

import numpy as np

from parimutuel.blending.predictions import Picked, Predictions
from parimutuel.core.arrays import Mask, Truths, answering
from parimutuel.core.errors import InputError
from parimutuel.core.parallel import at_most_rows
from parimutuel.targets.screen.predictions import Screen, count_sample_rows
from parimutuel.targets.screen.truths import find_wild_rows
from parimutuel.targets.target import Target


class Wild(NamedTuple):
    """What is set aside. The fit, the baselines, the scores, credit and the notes all obey it."""

    predictions: Mask  # (rows, models)
    truths: Mask  # (rows,)


def learn_screen(target: Target, predictions: Predictions, y: Truths) -> Screen:
    """From rows whose truths are sound."""
    rows = at_most_rows(len(y), count_sample_rows(predictions))
    return Screen.learn(target, predictions[rows], y[rows])


def find_wild(target: Target, predictions: Predictions, y: Truths) -> tuple[Wild, Screen]:
    """Among rows that all have a truth; and the screen that they give for new rows."""
    truths, whole_rows = find_wild_rows(target, predictions, y)
    sound = np.flatnonzero(~truths & ~whole_rows)
    if not sound.size:
        raise InputError("every truth is too large a number to be learned from")
    screen = learn_screen(target, Picked(predictions, sound), y[sound])
    cells = screen.find(target, predictions)
    rows = np.flatnonzero(whole_rows)
    cells[rows] = answering(predictions[rows])
    return Wild(cells, truths), screen
