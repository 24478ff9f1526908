#include "hopper.cuh"
#include "layer.cuh"
#include "few_rows.cuh"
#include "tiles.cuh"

using Wide = Shape<256, 4>;
using Narrow = Shape<64, 9>;
constexpr int FEW_CLUSTERS = 32;  // so few wide ones would leave half of an H100's multiprocessors idle

void launch(uintptr_t x, uintptr_t weights, uintptr_t bias, uintptr_t y, int m, int n, int k,
            uintptr_t stream) {
    const Layer layer = {(bf16*)x, (bf16*)weights, (bf16*)bias, (bf16*)y, m, n, k};
    const bool is_wide = Wide::down(m) * Wide::across(n) > FEW_CLUSTERS;
    const auto chosen = m <= FEW_ROWS ? launch_few_rows : is_wide ? launch_tiles<Wide> : launch_tiles<Narrow>;
    chosen(layer, cudaStream_t(stream));
}
