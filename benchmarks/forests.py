"""A market of a forest's trees against the forest itself, raw and with a temperature."""

import numpy as np
from data import UCI, load_uci, split
from harness import arguments, compare
from rivals import SMOOTHINGS, fit_temperature, log_loss, smooth
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer

from parimutuel import MarketClassifier

FORESTS = {
    "the paper's forest (20 trees, 10 rows a leaf)": {"n_estimators": 20, "min_samples_leaf": 10},
    "scikit-learn's default forest": {},
}


def losses(X, y, seed, settings):
    X_train, X_test, y_train, y_test = split(X, y, seed)
    imputer = SimpleImputer(strategy="median").fit(X_train)
    X_train, X_test = imputer.transform(X_train), imputer.transform(X_test)
    forest = RandomForestClassifier(oob_score=True, random_state=seed, **settings)
    market = MarketClassifier(forest).fit(X_train, y_train)
    forest = market.named_estimators_.forest
    seen = forest.oob_decision_function_.sum(axis=1) > 0
    out_of_bag, truth = forest.oob_decision_function_[seen], y_train[seen]

    def best(calibration):
        def fitted(amount):
            calibrate = calibration(smooth(out_of_bag, amount), truth)
            return lambda new: calibrate(smooth(new, amount))

        predict = min(map(fitted, SMOOTHINGS), key=lambda it: log_loss(it(out_of_bag), truth))
        return log_loss(predict(forest.predict_proba(X_test)), y_test)

    return {
        "forest": log_loss(forest.predict_proba(X_test).clip(np.finfo(float).eps), y_test),
        "forest, smoothed": best(lambda *_: np.asarray),
        "forest + temperature": best(fit_temperature),
        "market": log_loss(market.predict_proba(X_test), y_test),
    }


if __name__ == "__main__":
    options = arguments(__doc__)
    for title, settings in FORESTS.items():
        results = {}
        for name in UCI:
            X, y = load_uci(name, options.uci)
            results[name] = [losses(X, y, seed, settings) for seed in options.seeds]
        compare(title, results, "forest, smoothed")
