// Taper's kernels, compiled for the processor.

#include "kernels/cuda/ffn/fused_block.cu"
#include "kernels/cuda/ffn/rows.cu"
#include "kernels/cuda/ffn/tiled_product.cu"
#include "kernels/cuda/network/operand_product.cu"
#include "kernels/cuda/network/operations.cu"
#include "kernels/cuda/passes/codes.cu"
#include "kernels/cuda/passes/statistics.cu"
