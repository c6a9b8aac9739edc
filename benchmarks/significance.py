"""How often the summary's test finds a gain at the 5% level when there is none."""

import numpy as np
from harness import print_table
from scipy import stats
from scipy.signal import lfilter

from parimutuel.evaluation.significance import mean_difference

N_RUNS, N_SERIES, BURN_IN = 2000, 20, 50


def differences(random, n_times, overlap, memory, has_wave):
    """Two equally good forecasters' absolute errors, on series of many sizes that move together."""
    shape = 2, n_times + BURN_IN
    shocks = random.standard_t(5, (*shape, 1)) + random.standard_t(5, (*shape, N_SERIES))
    errors = lfilter(np.ones(overlap), [1, -memory], shocks, axis=1)[:, BURN_IN:]
    sizes = random.lognormal(0, 1.5, N_SERIES)
    wave = 1 + 10 * has_wave * np.exp(-(np.linspace(-3, 3, n_times) ** 2))
    return ((np.abs(errors[0]) - np.abs(errors[1])) * sizes * wave[:, None]).ravel()


if __name__ == "__main__":
    random, rows = np.random.default_rng(0), []
    designs = {
        "one step ahead": (1, 0, False),
        "four steps ahead": (4, 0, False),
        "four steps ahead, through an epidemic's wave": (4, 0, True),
        "one step ahead, errors with autocorrelation 0.8": (1, 0.8, False),
    }
    for name, design in designs.items():
        rows.append([name])
        for n_times in (15, 30, 100, 500):
            counts = np.full(n_times, N_SERIES)
            runs = [differences(random, n_times, *design) for _ in range(N_RUNS)]
            totals = np.reshape(runs, (N_RUNS, n_times, N_SERIES)).sum(axis=2)
            ours = [mean_difference(it, counts, design[0]).p_value for it in totals]
            plain = stats.ttest_1samp(runs, 0, axis=1).pvalue
            size = "declines" if np.isnan(ours[0]) else f"{np.less(ours, 0.05).mean():.1%}"
            rows[-1].append(f"{size} ({np.mean(plain < 0.05):.0%})")
    header = ["", "15 times", "30", "100", "500"]
    print_table("False gains; in brackets, by a t-test on the rounds", header, rows)
