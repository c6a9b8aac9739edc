"""Fifteen inboxes learn what spam is from each other, and a new one starts with what they know.

Give the path of the ECML/PKDD 2006 Discovery Challenge's task B, in svmlight format with the
inbox as the qid.
"""

import sys

from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import normalize
from sklearn.utils import shuffle

from parimutuel import MultiTaskPerceptron

if len(sys.argv) != 2:
    sys.exit(__doc__)
counts, y, inboxes = shuffle(*load_svmlight_file(sys.argv[1], query_id=True), random_state=0)
X, new = normalize(counts.sign()), inboxes == inboxes.max()

for name, model in {
    "independent": MultiTaskPerceptron(p=2),
    "all alike": MultiTaskPerceptron(graph="complete"),
    "sharing learnt": MultiTaskPerceptron(),
}.items():
    old = model.fit(X[~new], y[~new], tasks=inboxes[~new]).mean_loss_
    model.partial_fit(X[new], y[new], tasks="newcomer")
    print(f"{name}: {old:.1%} mistakes, then {model.online_losses_.mean():.1%} in a new inbox")
