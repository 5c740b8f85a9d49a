"""Vectors of a fixed number of lanes, for the loops that the compiler does not vectorise well by itself.

Those are loops with an inner loop that should stay in registers, and loops that move values between lanes. LLVM turns
each operation into whatever instructions the processor has. Arithmetic is as written and keeps the vector's type, so
integers wrap around. Only kernels can call these functions, and arrays are read as flat, whatever their shape.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector = Any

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


def _address(context: Any, builder: Any, signature: Any, values: Any, vector: _VectorType) -> Any:
    """Locate a vector from the first two arguments, an array and a position in it."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    at = context.cast(builder, values[1], signature.args[1], types.intp)
    if context.enable_boundscheck:
        for index in (at, builder.add(at, at.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [at]), context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Return `array[at : at + lanes]`, where `lanes` is a constant."""
    vector = _VectorType(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values, vector), align=1)

    return (vector(array, at, lanes), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector to an array of its type, from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values, vector), align=1)

    return (types.none(array, at, vector), emit) if array.layout == "C" and array.dtype == vector.dtype else None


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
    """Make a function that picks these lanes from two vectors laid end to end. The second may be a plain number."""
    picks = list(lanes)

    @intrinsic
    def shuffle(typing: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _pick(builder, values[0], _as_vector(context, builder, values[1], b, a), picks)

        return _VectorType(a.dtype, len(picks))(a, b), emit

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
        if on_integers not in "<>":
            return getattr(builder, on_floats if is_float else on_integers)(a, b)
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed if vector.dtype.signed else builder.icmp_unsigned
        return builder.select(compare(on_integers, a, b), a, b)

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for kinds in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(function, *kinds)(emit)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul, operator.imul), "mul", "fmul")
_define((operator.floordiv,), "udiv")
_define((operator.and_,), "and_")
_define((min,), "<")
_define((max,), ">")
