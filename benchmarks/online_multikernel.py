"""The multikernel Perceptron's online mistakes; and its test error and time beside an SVM's."""

from functools import partial

import numpy as np
from harness import arguments, best_times, print_table
from online_data import load_views, need_folder
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from parimutuel import MultiKernelPerceptron, OnlineToBatch


def average_kernel(kernels, A, B):
    total = sum(rbf_kernel(A[:, view], B[:, view], **params) for _, view, params in kernels)
    return total / len(kernels)


def online_mistakes(X, y, kernels):
    models = [MultiKernelPerceptron(kernels, p=2), MultiKernelPerceptron(kernels)]
    models.append(MultiKernelPerceptron(kernels, max_stored=len(y) // 4))
    alone = min(MultiKernelPerceptron([it]).fit(X, y).mean_loss_ for it in kernels)
    return [alone, *(model.fit(X, y).mean_loss_ for model in models)]


def held_out(X, y, kernels):
    """Test errors, then the seconds to fit and predict, kernels included and tuning left out."""
    train, test = slice(2 * len(y) // 3), slice(2 * len(y) // 3, None)
    gram = partial(average_kernel, kernels)
    search = GridSearchCV(SVC(kernel="precomputed"), {"C": [0.1, 1, 10, 100, 1000]}, cv=3)
    search.fit(gram(X[train], X[train]), y[train])
    ours = MultiKernelPerceptron(kernels)
    models, errors = [ours, OnlineToBatch(ours), SVC(kernel=gram, **search.best_params_)], {}

    def run(model):
        errors[model] = 1 - model.fit(X[train], y[train]).score(X[test], y[test])

    times = best_times(*(partial(run, model) for model in models), repeats=2)
    return [*errors.values(), *times]


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=3)
    folder, online, batch = need_folder(options), [], []
    for name in ("mfeat", "msrc_v1", "scene15"):
        for n_noise in (0, 24):
            draws = [load_views(folder, name, seed, n_noise) for seed in options.seeds]
            rates = np.mean([online_mistakes(*it) for it in draws], axis=0)
            online.append([name, n_noise, *(f"{100 * it:.1f}" for it in rates)])
            errors, times = np.mean([held_out(*it) for it in draws], axis=0).reshape(2, -1)
            cells = [f"{100 * e:.1f}% in {t:.2f} s" for e, t in zip(errors, times, strict=True)]
            batch.append([name, n_noise, *cells])
    first = ["Data", "Noise kernels"]
    header = ["Best single kernel", "Flat average", "Default p", "Storing a quarter of the rows"]
    print_table("Online mistakes, %", first + header, online)
    header = ["Last model", "Averaged by `OnlineToBatch`", "SVM on the averaged kernel"]
    print_table("Test error and time", first + header, batch)
