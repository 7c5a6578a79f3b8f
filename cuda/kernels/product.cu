// Matrix products, a tile to a block.
//
// Rounding: each entry is one chain of IEEE fused multiply-adds in the order of k. So it obeys the
// usual bound on a sum of products, and does not depend on the other rows and columns. Products
// with zero add no error.

constexpr u32 TILE = 128;
// The values of k that are in shared memory at once.
constexpr u32 DEPTH = 8;
// A thread's sums are 8 by 8. Each side is two runs of 4, which it reads without bank conflicts.
constexpr u32 SPAN = 8;

inline u32 in_tile(u32 thread, u32 slot) { return slot / 4 * (TILE / 2) + thread * 4 + slot % 4; }

inline float multiply_add(float a, float b, float sum) { return fmaf(a, b, sum); }
inline double multiply_add(double a, double b, double sum) { return fma(a, b, sum); }

// Which index of a factor runs along memory. Neighbouring threads read along it.
enum Order { ALONG_K, ACROSS_K };

// `entry(index, k)` for the tile that begins at `first`, of `count` indices in all.
template <class Entry>
struct Factor {
    static constexpr u32 SHARE = TILE * DEPTH / THREADS;
    Order order;
    u32 first, count;
    Entry entry;

    u32 index(u32 slot) const {
        u32 cell = slot * THREADS + threadIdx.x;
        return order == ALONG_K ? cell / DEPTH : cell % TILE;
    }

    u32 level(u32 slot) const {
        u32 cell = slot * THREADS + threadIdx.x;
        return order == ALONG_K ? cell % DEPTH : cell / TILE;
    }

    template <class T>
    void fetch(u32 from, u32 depth, T (&values)[SHARE]) const {
#pragma unroll
        for (u32 slot = 0; slot < SHARE; slot++) {
            u32 i = first + index(slot), k = from + level(slot);
            values[slot] = i < count && k < depth ? entry(i, k) : 0;
        }
    }
};

template <class Entry>
Factor<Entry> factor(Order order, u32 tile, u32 count, Entry entry) {
    return {order, tile * TILE, count, entry};
}

// Calls `store(row, column, Σ left(row, k) right(column, k))` throughout one tile.
template <class T, class Left, class Right, class Store>
void multiply(Left left, Right right, u32 depth, Store store) {
    __shared__ __align__(16) T lefts[DEPTH][TILE + 4];
    __shared__ __align__(16) T rights[DEPTH][TILE + 4];
    u32 down = threadIdx.x / (TILE / SPAN), across = threadIdx.x % (TILE / SPAN);
    T sums[SPAN][SPAN] = {}, next_left[Left::SHARE], next_right[Right::SHARE];
    left.fetch(0, depth, next_left);
    right.fetch(0, depth, next_right);
    for (u32 from = 0; from < depth; from += DEPTH) {
#pragma unroll
        for (u32 slot = 0; slot < Left::SHARE; slot++) {
            lefts[left.level(slot)][left.index(slot)] = next_left[slot];
            rights[right.level(slot)][right.index(slot)] = next_right[slot];
        }
        __syncthreads();
        // These loads are in flight during the arithmetic.
        left.fetch(from + DEPTH, depth, next_left);
        right.fetch(from + DEPTH, depth, next_right);
#pragma unroll
        for (u32 k = 0; k < DEPTH; k++) {
            T a[SPAN], b[SPAN];
#pragma unroll
            for (u32 i = 0; i < SPAN; i++)
                a[i] = lefts[k][in_tile(down, i)], b[i] = rights[k][in_tile(across, i)];
#pragma unroll
            for (u32 i = 0; i < SPAN; i++)
#pragma unroll
                for (u32 j = 0; j < SPAN; j++) sums[i][j] = multiply_add(a[i], b[j], sums[i][j]);
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 i = 0; i < SPAN; i++)
#pragma unroll
        for (u32 j = 0; j < SPAN; j++) {
            u32 row = left.first + in_tile(down, i), column = right.first + in_tile(across, j);
            if (row < left.count && column < right.count) store(row, column, sums[i][j]);
        }
}

// A matrix, with the distance between its rows and between its columns.
struct View {
    double* first;
    u64 rows, columns, down, across;

    double& at(u64 row, u64 column) const { return first[row * down + column * across]; }
    Order order() const { return across == 1 ? ALONG_K : ACROSS_K; }
};

enum Effect { STORE, STORE_SQUARE, SUBTRACT, SUBTRACT_LOWER, MIRROR };

struct Product {
    View left, weights, right, target;
    u64 effect;
};

// left diag(weights) rightᵀ in f64, with its effect on the target.
extern "C" __global__ void __launch_bounds__(THREADS) product(Product p) {
    u32 tiles = div_ceil(p.target.columns, TILE);
    u32 down = blockIdx.x / tiles, across = blockIdx.x % tiles;
    bool is_lower = p.effect == SUBTRACT_LOWER || p.effect == MIRROR;
    if (is_lower && across > down) return;
    auto plain = [=](u32 row, u32 k) { return p.right.at(row, k); };
    auto weighted = [=](u32 row, u32 k) {
        return p.weights.rows ? p.left.at(row, k) * p.weights.at(0, k) : p.left.at(row, k);
    };
    auto store = [=](u32 row, u32 column, double sum) {
        if (is_lower && column > row) return;
        double& entry = p.target.at(row, column);
        if (p.effect == SUBTRACT || p.effect == SUBTRACT_LOWER) sum = entry - sum;
        entry = p.effect == STORE_SQUARE ? sum * sum : sum;
        if (p.effect == MIRROR) p.target.at(column, row) = sum;
    };
    auto left = factor(p.left.order(), down, p.left.rows, weighted);
    auto right = factor(p.right.order(), across, p.right.rows, plain);
    multiply<double>(left, right, p.left.columns, store);
}
