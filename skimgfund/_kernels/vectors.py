"""Vectors of a fixed number of lanes, for the loops that the compiler does not vectorise well by itself.

Those are loops with an inner loop that should stay in registers, and loops that move values between lanes. LLVM turns
each operation into whatever instructions the processor has. Arithmetic is as written and keeps the vector's type, so
integers wrap around; `//` and `>>` are for unsigned ones, and `/` for floats. Only kernels can call these functions,
and arrays are read as flat, whatever their shape.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any
TILE = 16

_INDEX = ir.IntType(32)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({dtype}, {lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _pick(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: _VectorType) -> Any:
    if isinstance(kind, _VectorType):
        return value
    empty = context.get_value_type(vector)(None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, vector.dtype), _INDEX(0))
    return _pick(builder, first, empty, [0] * vector.lanes)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, vector: _VectorType) -> Any:
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), context.get_value_type(vector).as_pointer())


@intrinsic
def flat(typing: Any, array: Any, dtype: Any) -> Any:
    """View a contiguous array as one row of `dtype`. Unlike `reshape` and `view`, this costs nothing."""
    row = types.Array(dtype.instance_type, 1, "C", readonly=not array.mutable)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source, view = context.make_array(array)(context, builder, values[0]), context.make_array(row)(context, builder)
        itemsize = source.itemsize.type(row.dtype.bitwidth // 8)
        size = builder.udiv(builder.mul(source.nitems, itemsize.type(array.dtype.bitwidth // 8)), itemsize)
        data = builder.bitcast(source.data, view.data.type)
        context.populate_array(
            view, data=data, shape=[size], strides=[itemsize], itemsize=itemsize, meminfo=source.meminfo
        )
        return impl_ret_borrowed(context, builder, row, view._getvalue())

    return (row(array, dtype), emit) if array.layout == "C" else None


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Return `array[at : at + lanes]`, where `lanes` is a constant."""
    vector = _VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=1)

    return (vector(array, types.intp, lanes), emit) if array.layout == "C" else None


@intrinsic
def gather(typing: Any, array: Any, starts: Any, dtype: Any) -> Any:
    """Return the value of `dtype` that begins at each of `array[starts]`, for unsigned starts. It may span items."""
    vector = _VectorType(dtype.instance_type, starts.lanes)
    spanned = _VectorType(array.dtype, vector.dtype.bitwidth // array.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = context.get_value_type(vector)(None)
        for lane in map(_INDEX, range(vector.lanes)):
            at = context.cast(builder, builder.extract_element(values[1], lane), starts.dtype, types.intp)
            address = _address(context, builder, array, values[0], at, spanned)
            value = builder.load(builder.bitcast(address, result.type.element.as_pointer()), align=1)
            result = builder.insert_element(result, value, lane)
        return result

    return (vector(array, starts, dtype), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector to an array of its type, from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], vector), align=1)

    fits = array.layout == "C" and array.dtype == vector.dtype
    return (types.none(array, types.intp, vector), emit) if fits else None


@intrinsic
def transpose_tile(typing: Any, source: Any, corner: Any, target: Any, target_corner: Any) -> Any:
    """Transpose `TILE` x `TILE` values between two matrices of one type. A corner is a position in the flat array."""
    vector = _VectorType(source.dtype, TILE)
    zipped = [lane // 2 + lane % 2 * TILE for lane in range(2 * TILE)]

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def rows_of(kind: Any, array: Any, at: Any) -> list[Any]:
            width = builder.extract_value(context.make_array(kind)(context, builder, array).shape, 1)
            starts = (builder.add(at, builder.mul(width, at.type(row))) for row in range(TILE))
            return [_address(context, builder, kind, array, start, vector) for start in starts]

        rows = [builder.load(address, align=1) for address in rows_of(source, *values[:2])]
        for _ in range(TILE.bit_length() - 1):
            pairs = zip(rows[: TILE // 2], rows[TILE // 2 :], strict=True)
            rows = [_pick(builder, a, b, half) for a, b in pairs for half in (zipped[:TILE], zipped[TILE:])]
        for row, address in zip(rows, rows_of(target, *values[2:]), strict=True):
            builder.store(row, address, align=1)

    return types.none(source, types.intp, target, types.intp), emit


@intrinsic
def convert(typing: Any, vector: Any, dtype: Any) -> Any:
    """Return a vector as a scalar type such as `np.float32` or `array.dtype.type`. Floats are cut towards 0."""
    source, target = vector.dtype, dtype.instance_type
    if isinstance(source, types.Float):
        name = "fptosi" if isinstance(target, types.Integer) else "fpext" if target > source else "fptrunc"
    elif isinstance(target, types.Float):
        name = "sitofp" if source.signed else "uitofp"
    else:
        name = "trunc" if target.bitwidth < source.bitwidth else "sext" if source.signed else "zext"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(signature.return_type))

    return _VectorType(target, vector.lanes)(vector, dtype), emit


def shuffler(lanes: Iterable[int]) -> Callable[[Vector, Vector], Vector]:
    """Make a function that picks these lanes from two vectors laid end to end."""
    picks = list(lanes)

    @intrinsic
    def shuffle(typing: Any, a: Any, b: Any) -> Any:
        result = _VectorType(a.dtype, len(picks))
        return result(a, a), lambda context, builder, signature, values: _pick(builder, values[0], values[1], picks)

    return shuffle


def _define(functions: Iterable[Callable[..., Any]], on_integers: str, on_floats: str = "") -> None:
    """Make functions work lane by lane on two vectors of one type, either of which may be a plain number."""

    def result_type(a: Any, b: Any) -> Any:
        vectors = {kind for kind in (a, b) if isinstance(kind, _VectorType)}
        return vectors.pop() if len(vectors) == 1 else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = signature.return_type
        a, b = (_as_vector(context, builder, *pair, vector) for pair in zip(values, signature.args, strict=True))
        is_float = isinstance(vector.dtype, types.Float)
        if on_integers not in ("<", ">"):
            return getattr(builder, on_floats if is_float else on_integers)(a, b)
        compare = (
            builder.fcmp_ordered if is_float else builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
        )
        return builder.select(compare(on_integers, a, b), a, b)

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *kinds)(emit)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul, operator.imul), "mul", "fmul")
_define((operator.truediv,), "", "fdiv")
_define((operator.floordiv,), "udiv")
_define((operator.rshift,), "lshr")
_define((operator.and_,), "and_")
_define((min,), "<")
_define((max,), ">")
