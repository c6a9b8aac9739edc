"""Record what a release offers and saves, in a folder named after its version.

From the top of this checkout, with the release's own source first on the path:

    PYTHONPATH=RELEASE/src:tests python -m release.record

A folder, once written, is never written again. The tests hold later code to every folder.
"""

import json
import pickle
import pickletools
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from commands import read
from release import interface
from release.objects import CASES, LABELS, TIED_TO_SCIKIT_LEARN, X, numbers

import parimutuel

FOLDER = Path(__file__).resolve().parent / parimutuel.__version__


def write(name, entries):
    """JSON with a line for each entry."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def classes_named(subject):
    """What a pickle imports. Protocol 3 is the last to spell each name in one piece."""
    operations = pickletools.genops(pickle.dumps(subject, 3))
    return {name.replace(" ", ":") for code, name, _ in operations if code.name == "GLOBAL"}


def record_objects():
    expected, attributes = {}, {}
    for name, case in CASES.items():
        subject = case.make()
        foreign = {it for it in classes_named(subject) if it.startswith(("sklearn", "pandas"))}
        foreign = {it for it in foreign if not it.endswith((":Bunch", "_kernel"))}
        if foreign and name not in TIED_TO_SCIKIT_LEARN:
            raise ValueError(f"the pickle of {name} would depend on the versions of {foreign}")
        (FOLDER / "saved" / f"{name}.pickle").write_bytes(pickle.dumps(subject, 4))
        if case.load:
            subject.save(FOLDER / "saved" / f"{name}.json")
        attributes[name] = sorted(it for it in getattr(subject, "__dict__", ()) if it[0] != "_")
        expected[name] = [float(f"{it:.12g}") for it in numbers(case, subject)]
    write("numbers", expected)
    write("attributes", attributes)


def record_default_members():
    """Their pickles hold scikit-learn's models, so only the names of our classes can be kept."""
    named = {
        method: classes_named(getattr(parimutuel.MarketClassifier(), method)(X, LABELS))
        for method in ("fit", "partial_fit")
    }
    ours = {key: sorted(it for it in names if "parimutuel" in it) for key, names in named.items()}
    write("pickled-classes", ours)


def record_commands():
    with TemporaryDirectory() as folder, chdir(folder):
        interface.write_tables()
        write("outputs", {name: interface.outputs(job) for name, job in interface.JOBS.items()})
        blends = {}
        for name, tests in interface.BLENDS.items():
            shutil.copy(name, FOLDER / "saved" / f"command-{name}")
            blends[name] = interface.outputs(f"blend --load {name} --test {tests}")
            blends[name]["values"] = read("out.csv").drop(columns="id")[:5].to_numpy().tolist()
        write("blends", blends)


if __name__ == "__main__":
    (FOLDER / "saved").mkdir(parents=True)
    public = {name: getattr(parimutuel, name) for name in parimutuel.__all__}
    write("signatures", {name: interface.describe(it) for name, it in public.items()})
    write("flags", interface.flags())
    record_commands()
    record_objects()
    record_default_members()
