// The passes, in the order in which they run. Each takes time linear in the size of the graph.
#pragma once

#include "graph/graph.hpp"
#include "ops/environment.hpp"

namespace tilefold {

/// Takes com.microsoft's FusedConv and FusedGemm apart, for `fuse_layers` to put together again.
void unfuse_layers(Graph& graph);

/// Spells QLinearConv and its kin out as float operators between DequantizeLinear and QuantizeLinear.
void unfuse_quantized(Graph& graph);

/// Merges the DequantizeLinear of constant weights into each product of floats that reads them.
void pack_low_bit_weights(Graph& graph);

/// Computes what depends on constants alone. A node that fails is left for `infer_shapes` to report.
void fold_constants(Graph& graph, Environment& environment);

/// From the shapes of the graph's inputs, gives values their shapes and nodes their traits, folds what has
/// become constant, and defers the nodes that need data. It also inlines each If whose condition is known,
/// and converts other floats to float32 where a node needs that or gains by it. A layer between dequantized
/// operands becomes an integer one.
void infer_shapes(Graph& graph, Environment& environment);

/// Bypasses identities, and gives element-wise float nodes their `Node::formula`.
void simplify(Graph& graph);

/// Drops the reshapes that take rows to a Gemm and back, which would keep an epilogue from joining it.
void unflatten_products(Graph& graph);

/// Replaces SiLU, hard-swish and GELU, where they are spelled out, with one activation each.
void recognize_activations(Graph& graph);

/// Each replaces what exporters spell out with one node.
void fuse_normalizations(Graph& graph);
void fuse_rotations(Graph& graph);
void fuse_attention(Graph& graph);

/// Merges the Cast and Mul after a ConvInteger or MatMulInteger into it.
void fuse_integer_scales(Graph& graph);

/// Merges gates and padding into the convolutions after them, and scales, shifts, residuals and activations
/// into the convolutions and matrix products before them.
void fuse_layers(Graph& graph);

/// Joins neighbouring formulas into one.
void fuse_chains(Graph& graph);

/// Merges QuantizeLinear and DequantizeLinear into their neighbours, so that the values between stay 8-bit.
void fuse_quantization(Graph& graph);

/// Gives each value its strides and root, drops views that need no copy, and adds the copies that kernels and
/// the graph's outputs need. Without `Options::optimize`, values stay planar and share no memory.
void assign_layouts(Graph& graph, Environment& environment);

}  // namespace tilefold
