"""What a Dask cluster costs on each pass over the rows, beside threads on the same two cores."""

from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from harness import best_times, print_table

from parimutuel import Market
from parimutuel.market.learning.training import opening_terms
from parimutuel.market.learning.wealth import batch_epoch
from parimutuel.market.rows.placement import open_rows

N_AGENTS, N_CLASSES = 20, 10
# Rows and blocks. The tiny blocks hold almost no work, and so time the cluster itself.
TINY = [(20, 2), (160, 16), (640, 64)]
LARGE = [(2000, 2), (8000, 2), (32_000, 2)]
FIT = (20_000, 2)


def simulate(n_rows, rng):
    """Beliefs, and labels that they have something to say about."""
    logits = rng.normal(0, 2, (n_rows, 1, N_CLASSES)).astype(np.float32)
    odds = np.exp(logits + rng.standard_normal((n_rows, N_AGENTS, N_CLASSES), np.float32))
    y = (logits[:, 0] + rng.gumbel(size=(n_rows, N_CLASSES))).argmax(axis=1)
    return odds / odds.sum(axis=2, keepdims=True), y


def spread(client, n_rows, n_blocks):
    """The same beliefs in memory here, and dealt out evenly to the workers."""
    local, y = simulate(n_rows, np.random.default_rng(0))
    halves = zip(client.nthreads(), np.split(local, 2), strict=True)
    blocks = [
        block
        for worker, half in halves
        for block in client.scatter(np.split(half, n_blocks // 2), workers=worker, hash=False)
    ]
    shape = (n_rows // n_blocks, N_AGENTS, N_CLASSES)
    remote = da.concatenate([da.from_delayed(it, shape, local.dtype) for it in blocks]).persist()
    wait(remote)
    return local, remote, y


def pass_times(local, remote, y):
    """Seconds for one batch epoch, without a fit's set-up: on one thread, two, and the cluster."""
    classes = np.arange(N_CLASSES)
    terms = opening_terms(Market(learn="batch", eta=3), N_AGENTS, N_CLASSES, None)
    places = [open_rows(local, n_jobs=1), open_rows(local, n_jobs=2), open_rows(remote)]
    epochs = [partial(batch_epoch, rows.labelled(y, classes, None), terms) for rows in places]
    return best_times(*epochs)


def bytes_sent(client):
    totals = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    return sum(totals.values())


def measure_passes(client):
    rows = []
    for n_rows, n_blocks in TINY + LARGE:
        one, two, cluster = pass_times(*spread(client, n_rows, n_blocks))
        times = (f"{it * 1e3:,.0f}" for it in (one, two, cluster))
        rows.append([f"{n_rows:,}", n_blocks, *times, f"{one / cluster:.2f}×"])
    header = ["Rows", "Blocks", "One thread", "Two threads", "Two workers", "Over one thread"]
    print_table("One batch epoch, in ms", header, rows)


def measure_fit(client):
    local, remote, y = spread(client, *FIT)
    here, there, before = Market(n_jobs=2), Market(), bytes_sent(client)
    times = best_times(lambda: here.fit(local, y), lambda: there.fit(remote, y), repeats=1)
    sent = bytes_sent(client) - before
    gap = np.abs(here.predict_proba(local) - there.predict_proba(local)).max()
    header = ["Two threads, s", "Two workers, s", "Beliefs, MB", "Sent by workers, MB", "Apart by"]
    row = [f"{it:.1f}" for it in (*times, local.nbytes / 1e6, sent / 1e6)] + [f"{gap:.0e}"]
    print_table(f'learn="auto" on {FIT[0]:,} rows in {FIT[1]} blocks', header, [row])


if __name__ == "__main__":
    # By default workers hand freed memory straight back, and fault it in again for each batch.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        local, remote, y = spread(client, 200, 2)
        for beliefs in (local, remote):  # Loads the compiled code, here and on both workers.
            Market().fit(beliefs, y)
        measure_passes(client)
        measure_fit(client)
