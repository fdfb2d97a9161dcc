"""LAPACK routines for large triangles, called so that other threads run meanwhile.

SciPy's usual wrappers of these hold the GIL, for seconds on a wide model, and the thread that ends the program on a
signal would have to wait.
"""

import ctypes

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cython_lapack

Matrix = NDArray[np.float64]

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_address_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def dtpqrt(trapezoid: int, block: int, upper: Matrix, rows: Matrix) -> tuple[Matrix]:
    result = np.array(upper, float, order="F")
    height, width = rows.shape
    below = np.array(rows, float, order="F")
    reflectors, work = np.empty((2, block * width))
    _call("dtpqrt", height, width, trapezoid, block, result, width, below, max(height, 1), reflectors, block, work)
    return (result,)


def dtrtri(upper: Matrix) -> tuple[Matrix]:
    result = np.array(upper, float, order="F")
    _call("dtrtri", b"U", b"N", len(upper), result, len(upper))
    return (result,)


def dtrtrs(upper: Matrix, right: Matrix, trans: int) -> tuple[Matrix]:
    result = np.array(right, float, order="F")
    size = upper.shape[1]
    matrix = np.asfortranarray(upper, float)
    _call("dtrtrs", b"U", b"T" if trans else b"N", b"N", size, result.size // size, matrix, len(upper), result, size)
    return (result,)


def _call(routine: str, *arguments: int | bytes | Matrix) -> None:
    """Fortran takes everything by reference. The last argument, its status, is added here."""
    capsule = cython_lapack.__pyx_capi__[routine]
    references = [_reference(each) for each in (*arguments, 0)]
    prototype = ctypes.CFUNCTYPE(None, *(ctypes.c_void_p for _ in references))
    prototype(_address_of(capsule, _name_of(capsule)))(*references)


def _reference(argument: int | bytes | Matrix) -> object:
    if isinstance(argument, int):
        return ctypes.byref(ctypes.c_int(argument))
    return argument if isinstance(argument, bytes) else argument.ctypes.data
