"""Record what a release offers and stores, in a folder named after its version and commit.

From the top of this checkout, where RELEASE is the absolute path of a clean clone of the release:

    PYTHONPATH=RELEASE/src:tests python -m release.record

A folder, once written, is never written again. The tests hold later code to every folder.
"""

import json
import pickle
import pickletools
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import read
from live import Server
from release import contests, interface, jobs, visits
from release.objects import CASES, LABELS, TIED_TO_SCIKIT_LEARN, X, numbers
from release.recorded import SAVED_ARCHIVE, SERVER_ARCHIVE

import parimutuel

# Enough for the tests' tolerance, and short enough to keep the files small.
DIGITS = 10


def name_of_release():
    def git(*arguments):
        source = Path(parimutuel.__file__).parent
        return subprocess.check_output(["git", *arguments], cwd=source, text=True).strip()

    if git("status", "--porcelain", "."):
        raise SystemExit("the release's source has changes that are not committed")
    return f"{parimutuel.__version__}-{git('rev-parse', '--short=7', 'HEAD')}"


def write(release, topic, entries):
    """JSON with a line for each entry."""
    rounded = json.loads(json.dumps(entries), parse_float=_round)
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items())
    (release / f"{topic}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def _round(text):
    return float(f"{float(text):.{DIGITS}g}")


def classes_named(subject):
    """What a pickle imports. Protocol 3 is the last to spell each name in one piece."""
    operations = pickletools.genops(pickle.dumps(subject, 3))
    return {name.replace(" ", ":") for code, name, _ in operations if code.name == "GLOBAL"}


def record_interface(release):
    public = {name: interface.describe(getattr(parimutuel, name)) for name in parimutuel.__all__}
    write(release, "signatures", public)
    write(release, "flags", interface.flags())


def record_objects(release):
    expected = {}
    attributes = {}
    for name, case in CASES.items():
        subject = case.make()
        foreign = {
            path
            for path in classes_named(subject)
            if path.startswith(("sklearn", "pandas")) and not path.endswith((":Bunch", "_kernel"))
        }
        if foreign and name not in TIED_TO_SCIKIT_LEARN:
            raise ValueError(f"the pickle of {name} would depend on the versions of {foreign}")
        (release / "saved" / f"{name}.pickle").write_bytes(pickle.dumps(subject, 4))
        if case.load:
            subject.save(release / "saved" / f"{name}.json")
        names = getattr(subject, "__dict__", ())
        attributes[name] = sorted(key for key in names if not key.startswith("_"))
        expected[name] = numbers(case, subject).tolist()
    write(release, "numbers", expected)
    write(release, "attributes", attributes)


def record_default_members(release):
    """Their pickles hold scikit-learn's models, so only the names of our classes can be kept."""
    fitted = {
        "fit": parimutuel.MarketClassifier().fit(X, LABELS),
        "partial_fit": parimutuel.MarketClassifier().partial_fit(X, LABELS),
        "several-targets": parimutuel.MarketClassifier().fit(X, X > 1),
    }
    ours = {
        name: sorted(path for path in classes_named(model) if path.startswith("parimutuel."))
        for name, model in fitted.items()
    }
    write(release, "pickled-classes", ours)


def record_commands(release):
    jobs.write_tables()
    write(release, "outputs", {name: jobs.outputs(job) for name, job in jobs.JOBS.items()})
    blends = {}
    for name, folder in jobs.BLENDS.items():
        shutil.copy(name, release / "saved" / f"command-{name}")
        blends[name] = jobs.outputs(f"blend --load {name} --test {folder}")
        blends[name]["values"] = jobs.written_values()
    write(release, "blends", blends)


def record_server(release):
    with Server(Path.cwd(), database=[]) as server:
        secrets = contests.play(server)
        views = {
            contest: visits.view(server, contest, tokens)
            for contest, tokens in secrets["entrants"].items()
        }
        write(release, "secrets", secrets)
        write(release, "contests", views)
        write(release, "routes", interface.routes(server))
        addresses = visits.addresses_of_pages(server, secrets["invitation"])
        write(release, "pages", visits.pages(server, addresses))
        record_exports(release, server, views)
        server.back_up("backup.sqlite3")
    pack_server(release)

    with Server(Path.cwd(), database=[]) as server:
        write(release, "going-on", contests.go_on(server, secrets))
        names = visits.names_of_contests(server)
        write(release, "final-scores", {name: visits.scores(server, name) for name in names})


def record_exports(release, server, views):
    replays = {}
    for contest, view in views.items():
        has_hub = view["about"]["kind"] != "labels"
        can_replay = any(round["state"] == "closed" for round in view["rounds"])
        for name in [contest, f"{contest}-hub"] if has_hub else [contest]:
            folder = visits.download_export(server, name, Path("exports", name))
            if can_replay:
                replays[name] = jobs.outputs(f"forecast {folder}")
                replays[name]["rows"] = len(read("out.csv"))
    write(release, "replays", replays)


def pack_server(release):
    """All in one, since the database, its backup and the exports repeat each other."""
    database = "data/parimutuel.sqlite3"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("VACUUM")  # Deleted rows name the machine that the server ran on.
    pack(release / SERVER_ARCHIVE, [database, "backup.sqlite3", "exports", "hub"])


def pack(archive, paths):
    with tarfile.open(archive, "w:xz") as packed:
        for path in paths:
            packed.add(path, filter=_without_owner)


def _without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main():
    final = Path(__file__).resolve().parent / name_of_release()
    if final.exists():
        raise SystemExit(f"{final.name} is recorded already")
    parts = record_interface, record_server, record_commands, record_objects, record_default_members
    # A recording that fails must leave no folder, or the tests would take it for a whole one.
    with TemporaryDirectory() as scratch:
        release = Path(scratch, "release")
        (release / "saved").mkdir(parents=True)
        for record in parts:
            with TemporaryDirectory() as folder, chdir(folder):
                record(release)
        with chdir(release):
            pack(SAVED_ARCHIVE, ["saved"])
            shutil.rmtree("saved")
        shutil.move(release, final)


if __name__ == "__main__":
    main()
