"""A numba type for eight float32 values in one register.

Loops over a few classes are too short for LLVM to vectorise, so the kernels name their vectors. These are
LLVM's portable vectors, which compile for any processor.

numba's cache does not notice edits to this file: delete the __pycache__ folders here and below after one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Any = extending.intrinsic  # numba's own annotation takes the typing context for an argument

LANES = 8
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _Vector(types.Type):
    """The numba type of a vector of eight float32 values."""

    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    """The form that a vector takes in LLVM."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


_vector = _Vector()


def padded(n_classes: int) -> int:
    """The number of classes, rounded up to whole vectors."""
    return -(-n_classes // LANES) * LANES


def _is_matrix(kind: Any) -> bool:
    return isinstance(kind, types.Array) and (kind.dtype, kind.ndim, kind.layout) == (types.float32, 2, "C")


def _address(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.bitcast(builder.gep(array.data, [offset]), _FLOATS.as_pointer())


def _call(builder: Any, name: str, *args: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(args))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), args)


def _in_every_lane(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS([0] * LANES))


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _across_lanes(builder: Any, combine: Callable[[Any, Any], Any], vector: Any) -> Any:
    for distance in (4, 2, 1):
        partners = _INTEGERS([lane ^ distance for lane in range(LANES)])
        vector = combine(vector, builder.shuffle_vector(vector, vector, partners))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Read `matrix[row, column : column + LANES]` of a C-contiguous float32 matrix. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *args[:3]), align=4)

    return (_vector(matrix, types.intp, types.intp), generate) if _is_matrix(matrix) else None


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write a vector to the place that `load` would read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, matrix, *args[:3]), align=4)

    return (types.void(matrix, types.intp, types.intp, _vector), generate) if _is_matrix(matrix) else None


@intrinsic
def spread(_: Any, value: Any) -> Any:
    """A vector with `value` in every lane."""
    return _vector(types.float32), lambda context, builder, signature, args: _in_every_lane(builder, args[0])


@intrinsic
def spread_at(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """A vector with `matrix[row, column]` in every lane. Bounds are not checked."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, matrix, *args[:3]), ir.FloatType().as_pointer())
        return _in_every_lane(builder, builder.load(address))

    return (_vector(matrix, types.intp, types.intp), generate) if _is_matrix(matrix) else None


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    """The larger of two vectors' values in each lane."""
    return _vector(_vector, _vector), lambda context, builder, signature, args: _larger(builder, *args)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return _vector(_vector), lambda context, builder, signature, args: _call(builder, "sqrt", *args)


@intrinsic
def lane_sum(_: Any, vector: Any) -> Any:
    """The sum of a vector's values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _across_lanes(builder, builder.fadd, args[0])

    return types.float32(_vector), generate


@intrinsic
def row_dot(_: Any, left: Any, right: Any, row: Any) -> Any:
    """The dot product of `left[row]` and `right[row]`, for two matrices of the same shape."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        width = builder.extract_value(context.make_array(left)(context, builder, args[0]).shape, 1)
        total = cgutils.alloca_once_value(builder, _FLOATS([0.0] * LANES))
        with cgutils.for_range_slice(builder, width.type(0), width, width.type(LANES)) as (column, _):
            factors = [
                builder.load(_address(context, builder, kind, matrix, args[2], column), align=4)
                for kind, matrix in [(left, args[0]), (right, args[1])]
            ]
            builder.store(_call(builder, "fmuladd", *factors, builder.load(total)), total)
        return _across_lanes(builder, builder.fadd, builder.load(total))

    return (types.float32(left, right, types.intp), generate) if _is_matrix(left) and _is_matrix(right) else None


@intrinsic
def lane_max(_: Any, vector: Any) -> Any:
    """The largest of a vector's values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _across_lanes(builder, lambda left, right: _larger(builder, left, right), args[0])

    return types.float32(_vector), generate


@intrinsic
def exp(_: Any, vector: Any) -> Any:
    """The exponential of each lane, for |x| < 87.

    It is worked out as 2^n e^r, with a whole n and a Taylor series in the small remainder r.
    """

    def constant(value: float) -> Any:
        return _FLOATS([value] * LANES)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        n = _call(builder, "rint", builder.fmul(args[0], constant(1 / math.log(2))))
        remainder = _call(builder, "fmuladd", n, constant(-math.log(2)), args[0])
        series = constant(1 / math.factorial(7))
        for power in reversed(range(7)):
            series = _call(builder, "fmuladd", series, remainder, constant(1 / math.factorial(power)))
        exponent = builder.shl(builder.fptosi(n, _INTEGERS), _INTEGERS([23] * LANES))
        return builder.bitcast(builder.add(builder.bitcast(series, _INTEGERS), exponent), _FLOATS)

    return _vector(_vector), generate


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda left, right: _vector if left == right == _vector else None

    @lower_builtin(symbol, _Vector, _Vector)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])  # lets a * b + c fuse


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
