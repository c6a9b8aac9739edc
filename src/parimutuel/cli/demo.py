"""`parimutuel demo`."""

from parimutuel.cli import options


def demo(as_json: options.Json = False, report: options.Report = None) -> None:
    """Fit a market on handwritten digits, and compare it with its members."""
    from sklearn.datasets import load_digits

    from parimutuel.cli.jobs.classify import assess
    from parimutuel.cli.output import deliver
    from parimutuel.ensemble.classifier import MarketClassifier
    from parimutuel.evaluation.folds import Folds
    from parimutuel.tables.write import check_outputs

    check_outputs(None, [report], [])
    X, y = load_digits(return_X_y=True)
    title = "Handwritten digits (Alpaydin and Kaynak; a copy ships with scikit-learn)"
    classes = [str(digit) for digit in range(10)]
    summary = assess(title, MarketClassifier(random_state=0), X, y, classes, Folds())
    summary.notes.append("Try a table of your own: parimutuel classify TABLE --target COLUMN")
    deliver(summary, as_json=as_json, report=report)
