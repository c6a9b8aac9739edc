"""The four figures of Storkey, Millin & Geras (2012), from the results of paper.py."""

import numpy as np
from matplotlib.figure import Figure

from parimutuel import equilibrium

ETAS = (0.5, 1, 1.5, 2, 3, 4, 6, 10, 20)
EPOCHS = (1, 2, 3, 5, 10, 20)


def draw(results):
    figure = Figure((12, 7), layout="constrained")
    axes = figure.subplot_mosaic("111222;334455")
    bumps(axes["1"])

    gains = [np.subtract(it["market"], it["logarithmic"]) / it["rows"] for it in results.values()]
    axes["2"].boxplot(gains, tick_labels=[name.split("_")[0] for name in results])
    axes["2"].axhline(0, color="grey", linewidth=0.7)
    axes["2"].set(title="2. Isoelastic less logarithmic", ylabel="Log-likelihood a test row")

    waveform = results["waveform"]
    axes["3"].semilogx(ETAS, np.mean(waveform["by eta"], axis=0), "o-", label="one common η")
    axes["3"].axhline(np.mean(waveform["market"]), color="C1", label="η − 1 ~ Gamma(3, 1)")
    axes["3"].set(title="3. Waveform", xlabel="η", ylabel="Test log-likelihood")

    for panel, score in (("4", "likelihood"), ("5", "accuracy")):
        for kind in ("isoelastic", "logarithmic"):
            means = np.mean(results["letter"][f"{kind} {score}"], axis=0)
            axes[panel].plot(EPOCHS, means, "o-", label=kind)
        axes[panel].set(title=f"4. Letter: test {score}", xlabel="Epochs")
    for panel in "1345":
        axes[panel].legend(frameon=False)
    return figure


def bumps(ax):
    goods = np.arange(100)
    beliefs = np.exp(-(((goods - np.array([[35], [55], [75]])) / 12) ** 2) / 2)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    ax.plot(beliefs.T, color="grey", linestyle=":")
    for eta in (1, 10):
        ax.plot(equilibrium(beliefs[None], wealth=[0.4, 0.4, 0.2], eta=eta)[0], label=f"η = {eta}")
    ax.set(title="1. Three beliefs with wealth .4, .4, .2", xlabel="Class", ylabel="Price")
