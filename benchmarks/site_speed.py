"""The pages of the made-up hub of `hub_speed.py`: on a server, and as a static site.

python benchmarks/site_speed.py [pages] [static] [--rounds N]
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import print_table
from hub_speed import PLACES, MadeUpHub

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from live import Server

N_VISITS = 20
CONTEST = "/contests/big"


def run(*arguments):
    """A command's seconds by the clock."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "parimutuel", *arguments]
    subprocess.run(line, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def views(server, rounds):
    """For each kind of page, addresses that differ wherever they can."""
    standings = server.http.get(f"{CONTEST}/standings/").text
    entrants = re.findall(rf'href="({CONTEST}/entrants/\d+/)"', standings)
    return {
        "The contest's front page": [f"{CONTEST}/"],
        "The hub's front page": ["/hubs/big/"],
        "Another place": [f"{CONTEST}/forecast/?series={place}" for place in PLACES],
        "Another round": [f"{CONTEST}/forecast/?round={name}&series=07" for name in rounds],
        "All places": [f"{CONTEST}/forecast/all/?round={name}" for name in rounds],
        "Scores": [f"{CONTEST}/scores/"],
        "Scores by place": [f"{CONTEST}/scores/?by=location"],
        "Scores by round, on the log scale": [f"{CONTEST}/scores/?by=round&scale=log"],
        "One place's scores": [f"{CONTEST}/scores/?series={place}" for place in PLACES],
        "Standings": [f"{CONTEST}/standings/"],
        "An entrant": entrants,
        "A round": [f"{CONTEST}/rounds/{name}/" for name in rounds],
    }


def visit(server, address):
    start = time.perf_counter()
    response = server.http.get(address).raise_for_status()
    return time.perf_counter() - start, len(response.content)


def measure_pages(hub, scratch):
    run("import", hub.folder, "--name", "big", "--public", "--data", scratch / "server/data")
    rounds = hub.weeks[: hub.n_written].astype(str)[::-4]
    rows = []
    with Server(scratch / "server", database=[]) as server:
        for title, addresses in views(server, rounds).items():
            visits = [visit(server, address) for address in np.resize(addresses, N_VISITS)]
            seconds, sizes = np.transpose(visits)
            plain = np.median([visit(server, f"{CONTEST}/about/")[0] for _ in range(N_VISITS)])
            usual = np.median(seconds)
            times = [f"{usual:.2f} s", f"{seconds.max():.2f} s", f"{usual / plain:.0f}"]
            rows.append([title, *times, f"{sizes.max() / 1000:.0f} kB"])
    header = ["", "Median", "Slowest", "Median, over a page of text's", "Largest"]
    print_table("Pages", header, rows)


def measure_static_site(hub, scratch):
    importing = run("import", hub.folder, "--data", scratch / "imported")
    building = run("site", hub.folder, scratch / "site")
    sizes = [path.stat().st_size for path in (scratch / "site").rglob("*") if path.is_file()]
    times = [f"{building:.0f} s", f"{building / importing:.1f}"]
    row = [*times, f"{len(sizes):,}", f"{sum(sizes) / 1e6:.0f} MB"]
    print_table("The static site", ["Time", "Over `import` alone", "Files", "Size"], [row])


def main():
    parts = {"pages": measure_pages, "static": measure_static_site}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rounds", type=int, default=90)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        hub = MadeUpHub(Path(folder, "hub"), options.rounds)
        hub.grow_to(options.rounds)
        for name in options.parts:
            parts[name](hub, Path(folder))


if __name__ == "__main__":
    main()
