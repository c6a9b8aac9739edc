"""What a blend is, whatever the kind of its target."""

from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

from parimutuel.blending.aim import Aim
from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.files import PathLike
from parimutuel.core.state import load_either, save_state


class Kind(NamedTuple):
    """A kind of target."""

    name: str
    loss: str | None  # The value of the option `loss` that asks for it.
    has_classes: bool  # Whether a truth is a class, and a prediction their probabilities.
    metrics: tuple[str, ...]  # Those that a summary shows; the first decides by default.
    called: str  # What a summary calls the blend.
    saved_as: str
    has_parts: bool = False  # Whether a model may answer only a part of a row.


class Term(NamedTuple):
    """A number for each model, such as its weight."""

    title: str
    values: Floats
    spelling: str = ".2f"


class Blender(Protocol):
    """A fitted blend of predictions, which have shape (rows, models, ...) and NaN for abstentions.

    Predictions need only have a shape and be indexable by rows. With classes, `y` holds positions.
    """

    kind: ClassVar[Kind]

    @classmethod
    def fit(
        cls,
        predictions: Any,
        y: Any,
        names: list[str],
        classes: Any,
        max_agents: int | None,
        aim: Aim | None = None,
    ) -> Self:
        """`aim` is the metric's, if one was given."""

    def refit(self, predictions: Any, y: Any, features: Any = None) -> Self:
        """Another with the same settings, fitted on these rows."""

    def predict(self, predictions: Any, features: Any = None) -> Floats:
        """For rows that some member answers."""

    def decide(self, predictions: Any) -> Floats:
        """What is submitted: its predictions, unless it has a decision of its own to make."""

    def importance(self, predictions: Any, y: Any, features: Any = None) -> Floats:
        """How much the kind's first metric worsens on such rows if each model abstains."""

    @property
    def prior(self) -> Any:
        """What it is charged for, in a comparison, on a row that no member answers."""

    @property
    def names(self) -> list[str]: ...

    @property
    def classes(self) -> list[str] | None: ...

    @property
    def members(self) -> Mask:
        """The models that it uses."""

    @property
    def terms(self) -> dict[str, Term]:
        """What it has learned about each model. The first is the model's weight."""

    @property
    def overall(self) -> dict[str, Any]:
        """What else it has learned."""

    @property
    def remarks(self) -> list[str]:
        """What the weights do not show."""

    def to_state(self) -> dict[str, Any]: ...

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self: ...


BLENDERS: dict[str, type[Blender]] = {}
Enrolled = TypeVar("Enrolled", bound=type[Blender])


def blender(cls: Enrolled) -> Enrolled:
    """Enrol a class under the name of its kind."""
    BLENDERS[cls.kind.name] = cls
    return cls


def save_blender(path: PathLike, fitted: Blender, files: dict[str, Any]) -> None:
    """`files` says how the tables of predictions were laid out."""
    save_state(path, fitted.kind.saved_as, fitted.to_state() | {"files": files})


def load_blender(path: PathLike) -> tuple[Blender, dict[str, Any]]:
    restorers: dict[str, Any] = {
        cls.kind.saved_as: lambda state, cls=cls: (cls.from_state(state), state.get("files", {}))
        for cls in BLENDERS.values()
    }
    return load_either(path, restorers)
