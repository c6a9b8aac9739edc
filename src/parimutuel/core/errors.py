"""The one error that is not about faulty input."""


class ConvergenceError(RuntimeError):
    """A solver stopped before reaching the accuracy that it promises."""
