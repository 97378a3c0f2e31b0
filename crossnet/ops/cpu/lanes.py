"""Runs of neighbouring numbers that a Numba kernel keeps in vector registers.

Numba vectorises a loop over an array, but then sums live in memory, at less than half the speed. LLVM maps
these runs onto whatever registers the processor has. Matrices are C-contiguous, and bounds are not checked.
"""

from typing import Any

import torch
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

intrinsic: Any = extending.intrinsic  # Numba, and not the caller, passes such a function's first argument
# Four sums and an operand must fit in the registers.
LANES = 64 if torch.backends.cpu.get_cpu_capability() == "AVX512" else 16


class Run(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Run({dtype})")


@extending.register_model(Run)
class _RunModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, run: Run) -> None:
        super().__init__(manager, run, ir.VectorType(manager.lookup(run.dtype).get_value_type(), LANES))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """matrix[row, column : column + LANES]"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return Run(matrix.dtype)(matrix, types.intp, types.intp), build


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, run: Any) -> Any:
    """matrix[row, column : column + LANES] = run"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=1)

    return types.void(matrix, types.intp, types.intp, Run(matrix.dtype)), build


@intrinsic
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start bringing a run into the cache. A place outside the matrix does no harm."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for line in range(0, LANES * matrix.dtype.bitwidth // 8, 64):
            builder.call(
                fetch, [builder.gep(start, [cgutils.intp_t(line)]), *map(cgutils.int32_t, (0, 2, 1))]
            )

    return types.void(matrix, types.intp, types.intp), build


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        blank = ir.Constant(context.get_value_type(signature.return_type), None)
        first = builder.insert_element(blank, arguments[0], cgutils.int32_t(0))
        return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(cgutils.int32_t, LANES), None))

    return Run(number)(number), build


@intrinsic
def add_product(_: Any, run: Any, left: Any, right: Any) -> Any:
    """run + left · right"""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(
            arguments[0], builder.fmul(*arguments[1:], flags=["contract"]), flags=["contract"]
        )

    return run(run, run, run), build


@intrinsic
def zero_unless_above(_: Any, run: Any, tested: Any, floor: Any) -> Any:
    """0 where tested ≤ floor, and elsewhere run. A NaN comes through, and a floor of NaN changes nothing."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        low = builder.fcmp_ordered("<=", *arguments[1:])
        return builder.select(low, ir.Constant(arguments[0].type, None), arguments[0])

    return run(run, run, run), build


@intrinsic
def total(_: Any, run: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        name = f"llvm.vector.reduce.fadd.v{LANES}f{run.dtype.bitwidth}"
        reduce = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind.element, [kind.element, kind]), name
        )
        return builder.call(reduce, [kind.element(0), arguments[0]], fastmath=["reassoc", "nsz"])

    return run.dtype(run), build


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    assert kind.layout == "C"
    matrix = context.make_array(kind)(context, builder, arguments[0])
    cell = cgutils.get_item_pointer(context, builder, kind, matrix, arguments[1:3])
    return builder.bitcast(cell, context.get_value_type(Run(kind.dtype)).as_pointer())
