"""The market on a real cluster of two worker processes."""

import os

import dask
import dask.array as da
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, WorkerPlugin, wait
from markets import noisy_agents
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from parimutuel import Market, MarketClassifier, equilibrium

pytestmark = pytest.mark.xdist_group("cluster")

beliefs, y = noisy_agents(0, 2000, noise=(0.5, 1.0, 1.5, 2.0), n_classes=4)
beliefs[::7, 1] = np.nan
weight = np.random.default_rng(0).random(2000)
features = np.random.default_rng(1).normal(size=(2000, 2))
OPTIONS = {
    "auto": {},
    "batch": {"learn": "batch", "random_state": 0, "n_epochs": 12},
    "online": {"learn": "online", "random_state": 0, "stake": 0.1},
}


@pytest.fixture(scope="module")
def cluster():
    # What is compiled here, the workers load from the disk.
    Market().fit(beliefs[:50], y[:50]).partial_fit(beliefs[:50], y[:50])
    # An idle worker may take a block from a busy one, which would make traffic a matter of luck.
    with (
        dask.config.set({"distributed.scheduler.work-stealing": False}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=120)
        yield client


def spread(array, rows=500):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def assert_as_if_local(market, *data, **extra):
    expected = Market(**market.get_params()).fit(beliefs, *data, **extra)
    found = market.predict_proba(spread(beliefs), **extra).compute()
    assert_allclose(found, expected.predict_proba(beliefs, **extra), rtol=0, atol=1e-6)


@pytest.mark.usefixtures("client")
def test_prices_equal_the_local_ones_exactly():
    terms = {"eta": [0.5, 1, 3, 20], "wealth": [1, 2, 3, 4]}
    found = equilibrium(da.from_array(beliefs, (333, 3, 4)), **terms).compute()
    assert_array_equal(found, equilibrium(beliefs, **terms))


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize("learn", OPTIONS)
def test_a_fit_agrees_with_the_local_one(learn):
    extra = {"features": features} if learn == "auto" else {}
    market = Market(**OPTIONS[learn]).fit(spread(beliefs), spread(y, 700), spread(weight), **extra)
    assert_as_if_local(market, y, weight, **extra)


@pytest.mark.usefixtures("client")
def test_an_error_on_a_worker_names_the_row():
    faulty = beliefs.copy()
    faulty[1234, 2, 0] = -1
    with pytest.raises(ValueError, match="row 1234, agent 2"):
        Market().fit(spread(faulty), y)


def test_only_small_things_travel(client, tmp_path):
    log = tmp_path / "blocks made"

    def make(block_id=None):
        with log.open("a") as file:
            file.write(f"{block_id[0]} ")
        return noisy_agents(block_id[0], 1000, noise=[1.0] * 5, n_classes=50)[0]

    def sent():
        totals = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        return sum(totals.values())

    remote = da.map_blocks(make, chunks=((1000,) * 4, 5, 50), meta=np.empty((0, 0, 0)))
    before = sent()
    market = Market(learn="batch", n_epochs=3).fit(remote, np.arange(4000) % 50)
    assert sorted(log.read_text().split()) == list("0123")  # Once, for all the passes.
    assert market.predict_proba(remote).sum().compute() == pytest.approx(4000)
    assert 0 < sent() - before < remote.blocks[0].nbytes / 4


def test_members_are_fitted_on_the_workers(client):
    class Traced(GaussianNB):
        def fit(self, X, y):
            self.process_ = os.getpid()
            return super().fit(X, y)

    X, labels = load_iris(return_X_y=True)
    members = [(f"bayes{n}", Traced(var_smoothing=10.0**-n)) for n in range(3)]
    with joblib.parallel_config(backend="dask"):
        model = MarketClassifier(members, cv=3).fit(X, labels)
    processes = {member.process_ for member in model.named_estimators_.values()}
    assert processes
    assert processes <= set(client.run(os.getpid).values()) - {os.getpid()}
    assert_array_equal(
        model.predict_proba(X), MarketClassifier(members, cv=3).fit(X, labels).predict_proba(X)
    )


@pytest.mark.parametrize("learn", ["auto", "batch"])
def test_a_fit_survives_the_loss_of_a_worker(client, learn):
    def doom(dask_worker):
        class Crash(WorkerPlugin):
            """Ends its own process, with no goodbye, as it starts on a block for the 8th time.

            A pass has four blocks, so by then one pass is over and another is under way.
            """

            sums = 0

            def transition(self, key, start, finish, **_):
                self.sums += finish == "executing" and key[0].startswith("market-")
                if self.sums == 8:
                    os._exit(1)

        dask_worker.plugins["crash"] = Crash()

    client.wait_for_workers(2)  # The last case's may still be restarting.
    held = spread(beliefs).persist()
    wait(held)
    (doomed,) = next(iter(client.who_has(held).values()))
    assert len(client.nthreads()) == 2
    client.run(doom, workers=[doomed])
    market = Market(**OPTIONS[learn]).fit(held, y)
    assert doomed not in client.nthreads()
    assert_as_if_local(market, y)
