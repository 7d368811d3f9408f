"""Explicit SIMD vectors for compiled kernels.

Numba does not vectorize short loops. `load_vector` therefore returns consecutive entries of a
matrix row as one value of shape (width,). The operators + − * / and `min` act elementwise on two
such vectors, or on a vector and a scalar. LLVM maps them to the processor's instructions.

The vector operations are Numba intrinsics, and can be called only from a kernel. Each is a typing
function: it receives a typing context and the Numba types of the arguments, and returns a signature
and a function that emits LLVM IR. Its docstring describes the call as a kernel writes it. Matrices
must be C-contiguous and float32 or float64. Bounds are not checked.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import prod
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from lemdim.core.arrays import FloatArray
from lemdim.core.jit import FAST_MATH, compile_kernel

# An object of Numba or llvmlite, which have no type annotations.
CompilerObject: TypeAlias = Any
# A SIMD vector inside a kernel. It has no Python type.
Vector: TypeAlias = CompilerObject
# The signature of an intrinsic, and the function that emits its code.
IntrinsicDefinition: TypeAlias = tuple[CompilerObject, Callable[..., CompilerObject]]

CACHE_LINE_BYTES = 64
_INT32 = ir.IntType(32)


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> FloatArray:
    """Return zeros that start on a cache line. A load across two lines takes twice as long."""
    size = prod(shape)
    buffer = np.zeros(size + CACHE_LINE_BYTES, dtype)
    start = -buffer.ctypes.data % CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + size].reshape(shape)


@compile_kernel
def compute_dot_product(first: FloatArray, second: FloatArray) -> CompilerObject:
    """Return ``first @ second[:len(first)]`` for 1-D arrays, as a scalar of `first`'s dtype."""
    product = first.dtype.type(0)
    for index in range(len(first)):
        product += first[index] * second[index]
    return product


@compile_kernel
def add_scaled_vector(vector: FloatArray, factor: CompilerObject, addend: FloatArray) -> None:
    """Compute ``vector += factor * addend[:len(vector)]`` for 1-D arrays and a scalar `factor`."""
    for index in range(len(vector)):
        vector[index] += factor * addend[index]


class _VectorType(types.Type):  # type: ignore[misc]
    """The Numba type of a vector of `width` elements.

    It is stored as an array of chunks, which are LLVM vectors of one cache line each, because LLVM
    scalarizes a vector of an unusual size.
    """

    def __init__(self, dtype: CompilerObject, width: int) -> None:
        self.dtype = dtype
        self.chunk_width = 8 * CACHE_LINE_BYTES // dtype.bitwidth
        if width % self.chunk_width:
            raise TypeError(f"{width} lanes of {dtype} do not fill whole cache lines.")
        element_type = ir.FloatType() if dtype == types.float32 else ir.DoubleType()
        chunk_type = ir.VectorType(element_type, self.chunk_width)
        self.llvm_type = ir.ArrayType(chunk_type, width // self.chunk_width)
        super().__init__(f"{width} lanes of {dtype}")


_define_intrinsic: Callable[[Callable[..., IntrinsicDefinition]], Callable[..., CompilerObject]] = (
    intrinsic(prefer_literal=True)
)


@_define_intrinsic
def load_vector(
    _typing_context: CompilerObject,
    width: CompilerObject,
    matrix: CompilerObject,
    row: CompilerObject,
    start: CompilerObject = None,
) -> IntrinsicDefinition:
    """Return ``matrix[row, start : start + width]``. `start` defaults to 0.

    `width` is a compile-time constant: a multiple of 8 for float64, or of 16 for float32.
    """
    vector_type = _VectorType(matrix.dtype, width.literal_value)

    def emit_load(
        context: CompilerObject,
        builder: CompilerObject,
        signature: CompilerObject,
        arguments: Sequence[CompilerObject],
    ) -> CompilerObject:
        address = _emit_address(context, builder, signature, arguments, vector_type)
        return builder.load(address, align=1)

    start_type = types.intp if start else types.none
    return vector_type(width, matrix, types.intp, start_type), emit_load


@_define_intrinsic
def store_vector(
    _typing_context: CompilerObject,
    vector: CompilerObject,
    matrix: CompilerObject,
    row: CompilerObject,
    start: CompilerObject = None,
) -> IntrinsicDefinition:
    """Assign ``matrix[row, start : start + width] = vector``. `start` defaults to 0."""

    def emit_store(
        context: CompilerObject,
        builder: CompilerObject,
        signature: CompilerObject,
        arguments: Sequence[CompilerObject],
    ) -> None:
        address = _emit_address(context, builder, signature, arguments, vector)
        builder.store(arguments[0], address, align=1)

    start_type = types.intp if start else types.none
    return types.void(vector, matrix, types.intp, start_type), emit_store


@_define_intrinsic
def sum_vector(_typing_context: CompilerObject, vector: CompilerObject) -> IntrinsicDefinition:
    """Return the scalar ``vector.sum()``."""

    def emit_sum(
        context: CompilerObject,
        builder: CompilerObject,
        signature: CompilerObject,
        arguments: Sequence[CompilerObject],
    ) -> CompilerObject:
        [chunks] = _split_into_chunks(context, builder, signature, arguments)
        chunk_sum = reduce(partial(builder.fadd, flags=FAST_MATH), chunks)
        scalar_type = chunk_sum.type.element
        return _call_llvm(builder, "vector.reduce.fadd", scalar_type, scalar_type(0), chunk_sum)

    return vector.dtype(vector), emit_sum


@_define_intrinsic
def compute_vector_sqrt(
    _typing_context: CompilerObject, vector: CompilerObject
) -> IntrinsicDefinition:
    """Return the vector ``np.sqrt(vector)``."""

    def emit_sqrt(builder: CompilerObject, chunk: CompilerObject) -> CompilerObject:
        return _call_llvm(builder, "sqrt", chunk.type, chunk)

    return vector(vector), partial(_emit_elementwise, emit_sqrt)


@_define_intrinsic
def is_any_less(
    _typing_context: CompilerObject, vector: CompilerObject, bound: CompilerObject
) -> IntrinsicDefinition:
    """Return ``np.any(vector < bound)``, where `bound` is a vector or a scalar."""

    def emit_comparison(
        context: CompilerObject,
        builder: CompilerObject,
        signature: CompilerObject,
        arguments: Sequence[CompilerObject],
    ) -> CompilerObject:
        chunks, bound_chunks = _split_into_chunks(context, builder, signature, arguments)
        masks = [
            builder.fcmp_ordered("<", chunk, bound_chunk)
            for chunk, bound_chunk in zip(chunks, bound_chunks, strict=True)
        ]
        bits = builder.bitcast(reduce(builder.or_, masks), ir.IntType(vector.chunk_width))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(vector, bound), emit_comparison


@_define_intrinsic
def select_where_less(
    _typing_context: CompilerObject,
    vector: CompilerObject,
    bound: CompilerObject,
    if_true: CompilerObject,
    if_false: CompilerObject,
) -> IntrinsicDefinition:
    """Return ``np.where(vector < bound, if_true, if_false)``. All but `vector` may be scalars."""
    return vector(vector, bound, if_true, if_false), partial(_emit_elementwise, _emit_select)


def _call_llvm(
    builder: CompilerObject, name: str, return_type: CompilerObject, *arguments: CompilerObject
) -> CompilerObject:
    """Emit a call of the LLVM intrinsic `name`, overloaded on the type of the last argument."""
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    chunk_type = arguments[-1].type
    full_name = f"llvm.{name}.v{chunk_type.count}{chunk_type.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, function_type, full_name)
    return builder.call(function, arguments, fastmath=FAST_MATH)


def _emit_address(
    context: CompilerObject,
    builder: CompilerObject,
    signature: CompilerObject,
    arguments: Sequence[CompilerObject],
    vector_type: _VectorType,
) -> CompilerObject:
    """Emit a vector pointer to ``matrix[row, start]``, for `load_vector` or `store_vector`."""
    _, matrix_type, _, start_type = signature.args
    _, matrix, row, start = arguments
    column = start if start_type == types.intp else row.type(0)
    array = context.make_array(matrix_type)(context, builder, matrix)
    pointer = cgutils.get_item_pointer(context, builder, matrix_type, array, [row, column])
    return builder.bitcast(pointer, vector_type.llvm_type.as_pointer())


def _split_into_chunks(
    context: CompilerObject,
    builder: CompilerObject,
    signature: CompilerObject,
    arguments: Sequence[CompilerObject],
) -> list[list[CompilerObject]]:
    """Return each argument as a list of chunks. A scalar is broadcast to every element."""
    vector_type = _find_vector_type(signature.args[0], signature.args[-1])
    chunked_arguments = []
    for argument_type, argument in zip(signature.args, arguments, strict=True):
        if argument_type == vector_type:
            chunked_arguments.append(cgutils.unpack_tuple(builder, argument))
            continue
        scalar = context.cast(builder, argument, argument_type, vector_type.dtype)
        chunk = builder.insert_element(vector_type.llvm_type.element(None), scalar, _INT32(0))
        zero_indices = ir.VectorType(_INT32, vector_type.chunk_width)(None)
        broadcast_chunk = builder.shuffle_vector(chunk, chunk, zero_indices)
        chunked_arguments.append([broadcast_chunk] * len(vector_type.llvm_type))
    return chunked_arguments


def _find_vector_type(left: CompilerObject, right: CompilerObject) -> CompilerObject:
    """Return whichever operand type is a vector type, or None if neither is."""
    return next((operand for operand in (left, right) if isinstance(operand, _VectorType)), None)


def _emit_elementwise(
    emit_chunk: Callable[..., CompilerObject],
    context: CompilerObject,
    builder: CompilerObject,
    signature: CompilerObject,
    arguments: Sequence[CompilerObject],
) -> CompilerObject:
    """Emit ``emit_chunk(builder, *chunks)`` for each chunk, and pack the results as a vector."""
    chunked_arguments = _split_into_chunks(context, builder, signature, arguments)
    results = [emit_chunk(builder, *chunks) for chunks in zip(*chunked_arguments, strict=True)]
    return cgutils.pack_array(builder, results)


def _emit_select(
    builder: CompilerObject,
    left: CompilerObject,
    right: CompilerObject,
    if_true: CompilerObject,
    if_false: CompilerObject,
) -> CompilerObject:
    return builder.select(builder.fcmp_ordered("<", left, right), if_true, if_false)


def _emit_minimum(
    builder: CompilerObject, left: CompilerObject, right: CompilerObject
) -> CompilerObject:
    return _emit_select(builder, left, right, if_true=left, if_false=right)


def _register_vector_type() -> None:
    """Register the data model of vectors, and their binary operators, with Numba."""
    register_model(_VectorType)(
        lambda manager, vector: models.PrimitiveModel(manager, vector, vector.llvm_type)
    )
    operators_by_emitter: dict[Callable[..., object], list[object]] = {
        partial(ir.IRBuilder.fadd, flags=FAST_MATH): [operator.add, operator.iadd],
        partial(ir.IRBuilder.fsub, flags=FAST_MATH): [operator.sub, operator.isub],
        partial(ir.IRBuilder.fmul, flags=FAST_MATH): [operator.mul, operator.imul],
        partial(ir.IRBuilder.fdiv, flags=FAST_MATH): [operator.truediv, operator.itruediv],
        _emit_minimum: [min],
    }
    operand_types = [
        (_VectorType, _VectorType),
        (_VectorType, types.Number),
        (types.Number, _VectorType),
    ]
    for emit_chunk, operators in operators_by_emitter.items():
        for function in operators:
            type_callable(function)(lambda _context: _find_vector_type)
            for left, right in operand_types:
                lower_builtin(function, left, right)(partial(_emit_elementwise, emit_chunk))


_register_vector_type()
