"""Lowerings that give the same results as a primitive's own, faster, for some shapes."""

from irc.onnx.export.onnxruntime.fast_paths import (
    convolutions,
    fourier,
    fused,
    loops,
    masks,
    moves,
    pooling,
    products,
)

# These write only common operators in common forms, which other runtimes run well too.
PORTABLE_FAST_PATHS = (
    fourier.short_transform,
    products.gemm,
    products.bias,
    products.leading_sum,
    moves.dropped_axes,
    moves.one_reshape,
    masks.mask_of_integers,
    masks.remainder_by_constant,
    convolutions.weight_gradient,
    convolutions.depthwise_input_gradient,
)
# These are right for every value themselves, and take a workaround's place.
AHEAD_OF_WORKAROUNDS = (pooling.positions_in_tiles,)
FAST_PATHS = (
    products.row_products,
    masks.rare_choice,
    masks.hidden_rows,
    masks.mask_by_product,
    *PORTABLE_FAST_PATHS,
    fused.scale_and_shift,
    fused.by_short_rows,
    products.scaled_product,
    fused.times_sigmoid,
    fused.clip,
    fused.softmax_across_rows,
    loops.scan_in_place,
    moves.merged_axes,
    moves.rows_of_a_table,
    pooling.unpool,
    moves.scatter_across_rows,
    moves.barrier_without_a_copy,
)
