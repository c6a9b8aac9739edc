"""Calling a user's own loss from compiled code, by its address, so that nothing is recompiled."""

import ctypes
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from parimutuel.core.interpreter import interpreted_as

_Pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double, ctypes.c_double)


@interpreted_as(lambda address, x, y: np.float64(_Pointer(address)(x, y)))
@intrinsic
def call_back(typing: Any, address: Any, x: Any, y: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        double = ir.DoubleType()
        function = ir.FunctionType(double, [double, double]).as_pointer()
        return builder.call(builder.inttoptr(values[0], function), values[1:])

    return types.float64(types.int64, types.float64, types.float64), generate


class Callback:
    """An error cannot pass through compiled code, so it waits here for `check`."""

    def __init__(self, function: Callable[[float, float], float]) -> None:
        self._function = function
        self._error: BaseException | None = None
        self._pointer = _Pointer(self._call)
        self.address = ctypes.cast(self._pointer, ctypes.c_void_p).value or 0

    def check(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error

    def __reduce__(self) -> Any:
        return Callback, (self._function,)

    def _call(self, forecast: float, truth: float) -> float:
        if self._error is None:
            try:
                value = float(self._function(forecast, truth))
                if math.isfinite(value):
                    return value
                raise ValueError(f"the loss of the forecast {forecast} for {truth} is {value}")
            except BaseException as error:
                self._error = error
        return 0.0
