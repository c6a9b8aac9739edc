"""A fitted blend as a saved file."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from parimutuel.blending.blender import Blender
from parimutuel.blending.classes import ClassBlender
from parimutuel.blending.limits import Limits
from parimutuel.combining.undated import Combination
from parimutuel.core.state import State, load_either, save_state
from parimutuel.evaluation.suspects import Profile
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.labels import Labels
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.several_numbers import SeveralNumbers
from parimutuel.targets.reading.schema import Reading, Schema
from parimutuel.targets.screen.predictions import Screen
from parimutuel.targets.target import KINDS, Target
from parimutuel.workflows.blends.fitted import FittedBlend

# A blend that was saved with no screen sets aside only a number this many times the usual size.
_FAR = 1e6
_LEAST_SIZE = 1000.0


def save_blend(fitted: FittedBlend, path: Path) -> None:
    """The blender's own state stands at the top, so that `Market.load` opens a blend of classes."""
    combination = fitted.combination
    readings = fitted.readings
    files = {
        "kind": combination.target.name,
        "about": combination.target.to_state(),
        "screen": vars(combination.screen),
        "limits": combination.limits._asdict() if combination.limits else None,
        "id": fitted.schema.id,
        "target": fitted.schema.truth,
        "ignored": fitted.schema.ignored,
        "columns": {name: reading.column for name, reading in readings.items() if reading.column},
        "forms": {name: reading.form for name, reading in readings.items()},
        "reordered": [name for name, reading in readings.items() if reading.is_reordered],
        "submission": fitted.submission.to_state(),
        "held_out": fitted.held_out._asdict() if fitted.held_out else None,
        "left_out": fitted.left_out,
    }
    blender = combination.blender
    save_state(path, blender.saved_as, blender.to_state() | {"files": files})


def load_blend(path: Path) -> FittedBlend:
    blenders = [kind.blender() for kind in KINDS.values() if kind.is_in_tables]
    return load_either(path, {blender.saved_as: partial(_restore, blender) for blender in blenders})


def _restore(blender_type: type[Blender], state: State) -> FittedBlend:
    blender = blender_type.from_state(state)
    files = state.get("files", {})
    if "kind" not in files:
        files = _upgraded(blender, files)
    if files["kind"] not in KINDS:
        raise ValueError(f"there is no kind of target {files['kind']!r}")
    target = KINDS[files["kind"]](**files["about"])
    limits = Limits(**files["limits"]) if files.get("limits") else None
    reordered = files.get("reordered", [])
    return FittedBlend(
        combination=Combination(target, blender, Screen(**files["screen"]), limits=limits),
        schema=Schema(target, files["id"], files["target"], files["ignored"]),
        submission=target.submission_type.from_state(files["submission"]),
        readings={
            name: Reading(files["columns"].get(name), files["forms"].get(name), name in reordered)
            for name in blender.names
        },
        held_out=Profile(**files["held_out"]) if files["held_out"] else None,
        left_out=files["left_out"],
    )


def _upgraded(blender: Blender, saved: State) -> State:
    """From a file of release 0.1.0; or from a saved `Market`, which says nothing of tables."""
    target = _saved_target(blender, saved)
    truth_name = saved.get("target", "")
    says_no_forms = bool(saved) and isinstance(target, Classes)
    defaults: State = {
        "id": "",
        "target": "",
        "ignored": [],
        "columns": {},
        "forms": dict.fromkeys(blender.names, "probabilities") if says_no_forms else {},
        "submission": target.submission(truth_name, None).to_state(),
        "held_out": None,
        "left_out": [],
    }
    screen = _lenient_screen(target, len(blender.names), saved.get("held_out"))
    added = {"kind": target.name, "about": target.to_state(), "screen": vars(screen)}
    return defaults | saved | added


def _saved_target(blender: Blender, saved: State) -> Target:
    if isinstance(blender, ClassBlender):
        classes = [str(label) for label in blender.market.classes_]
        ranks = saved.get("grades") or []
        by_rank = dict(zip(ranks, classes, strict=False))
        # A grade that the truth never held was saved only as a gap in the ranks.
        grades = [by_rank.get(rank, f"grade {rank}") for rank in range(max(ranks, default=-1) + 1)]
        return Classes(
            classes,
            positive=saved.get("positive"),
            grades=grades,
            reads_grades=bool(ranks),
            n_known=saved.get("n_known"),
        )
    if saved.get("variables"):
        return Labels(saved["variables"])
    if targets := saved.get("targets"):
        return SeveralNumbers(targets, [1.0] * len(targets))
    return Number()


def _lenient_screen(target: Target, n_models: int, held_out: State | None) -> Screen:
    """So that the blend keeps its predictions."""
    size = _LEAST_SIZE
    base_rate = np.zeros(target.shape)
    if held_out:
        size = max(size, np.abs(held_out["quantiles"]).max())
        base_rate = np.median(held_out["means"], axis=0).reshape(target.shape)
    screen = Screen.lenient(base_rate, n_models)
    screen = replace(screen, limits=np.full(n_models, _FAR), usual_miss=size)
    reach = _FAR * size if held_out else np.inf
    bounds = np.array([-reach, reach])
    return replace(screen, truths_reach=reach, lone_reach=reach, truths_bounds=bounds)
