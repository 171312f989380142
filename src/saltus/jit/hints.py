"""What a kernel can tell the optimiser about itself."""

from llvmlite import ir

from saltus.jit.intrinsics import compiled_as


def _mark_compact(builder: ir.IRBuilder) -> None:
    for attribute in ("noinline", "optsize"):
        builder.function.attributes.add(attribute)


@compiled_as(_mark_compact, None)
def keep_compact() -> None:
    """Have the `outline` function that calls this compiled on its own, and as it is written.

    LLVM then does not copy it into its callers, whose quick cases would pay for its registers. Nor does it
    unroll its loops, or turn a choice between two values into a branch.
    """
