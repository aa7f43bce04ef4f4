// The passes, in the order in which they run. Each takes time linear in the size of the graph.
#pragma once

#include "graph/graph.hpp"
#include "ops/environment.hpp"

namespace tilefold {

struct CachingRequest;

/// Takes the projection out of com.microsoft's Attention and QAttention, and decomposes FlexAttention.
void unfuse_attention(Graph& graph);

/// Decomposes com.microsoft's FusedConv and FusedGemm, for `fuse_layers` to fuse again.
void unfuse_layers(Graph& graph);

/// Decomposes QLinearConv and its kin into float operators between DequantizeLinear and QuantizeLinear.
void unfuse_quantized(Graph& graph);

/// Merges the DequantizeLinear of constant weights into each product of floats that reads them.
void pack_low_bit_weights(Graph& graph);

/// Lets products read a 16-bit matrix in place of its cast to float32.
void keep_half_weights(Graph& graph);

/// Computes what depends on constants alone. A node that fails is left for `infer_shapes` to report.
void fold_constants(Graph& graph, Environment& environment);

/// Gives values their shapes and nodes their traits, and defers the nodes that need data. On the way it makes
/// integer layers, inlines each If whose condition is known, folds constants and converts floats to float32.
void infer_shapes(Graph& graph, Environment& environment);

/// Sets `Node::in_tail`, and dequantizes the weights that `infer_shapes` left for a tail that does not take
/// them.
void find_tail(Graph& graph, Environment& environment);

/// Replaces a decomposed LogSoftmax with one node. It matches operators by name, and so precedes `simplify`.
void fuse_log_softmax(Graph& graph, Environment& environment);

/// Drops the nodes that have `Traits::identity`.
void bypass_identities(Graph& graph);

/// Bypasses identities, and gives element-wise float nodes their `Node::formula`.
void simplify(Graph& graph);

/// Drops the reshapes to and from two axes around a Gemm, as they would keep its epilogue from being fused.
void unflatten_products(Graph& graph);

/// Replaces decomposed SiLU, hard-swish and GELU with one activation each.
void recognize_activations(Graph& graph);

/// Each replaces a decomposed layer with one node.
void fuse_normalizations(Graph& graph);
void fuse_rotations(Graph& graph);
void fuse_attention(Graph& graph);

/// Lets each attention that extends a cache keep it in a store, which joins the graph's inputs with the
/// position. False, leaving the graph unusable, if any cache is needed otherwise. It follows
/// `fuse_attention`.
bool cache_attention(Graph& graph, const CachingRequest& request);

/// Splits each instance or group normalisation into its moments and a formula, which later steps can join.
void split_group_normalizations(Graph& graph);

/// Merges the Cast and Mul after a ConvInteger or MatMulInteger into it.
void fuse_integer_scales(Graph& graph);

/// Merges gates and padding into the convolution after them, and scales, shifts, residuals and activations
/// into the epilogue of the layer before them.
void fuse_layers(Graph& graph);

/// Gives deferred element-wise nodes their `Node::formula`, where they are sure to be float32.
void find_deferred_formulas(Graph& graph, Environment& environment);

/// Joins neighbouring formulas into one.
void fuse_chains(Graph& graph);

/// Merges QuantizeLinear and DequantizeLinear into their neighbours, so that the values between stay 8-bit.
void fuse_quantization(Graph& graph);

/// Turns each chain of formulas from one tensor of bytes to another into a table, and merges that into the
/// integer layer before it.
void fuse_tables(Graph& graph);

/// Gives each value its strides and root, drops views that need no copy, and adds the copies that kernels and
/// the graph's outputs need. Without `Options::optimize`, values stay planar and share no memory.
void assign_layouts(Graph& graph, Environment& environment);

/// Moves the nodes of the tail after all others.
void put_tail_last(Graph& graph);

}  // namespace tilefold
