// One panel of a blocked Cholesky factorisation or triangular solve. `product` takes the panel's
// part off the rest.
//
// Rounding: each entry is (a − Σ products) / pivot, or the square root of that difference, in IEEE
// operations. Higham's theorems 8.5 and 10.3 hold for any order and grouping of the sum (lemma 8.4).

constexpr u32 PANEL = 32;

struct PanelArguments {
    // The square on the diagonal, and the rows that are divided by its factor.
    View square, rows;
};

inline void load_lower(const View& square, double (&lower)[PANEL][PANEL + 1]) {
    for (u32 cell = threadIdx.x; cell < PANEL * PANEL; cell += THREADS) {
        u32 i = cell % PANEL, j = cell / PANEL;
        if (j <= i && i < square.rows) lower[i][j] = square.at(i, j);
    }
    __syncthreads();
}

// Replaces the square's lower triangle by its factor, a row to a thread of one block. A pivot that
// is not positive leaves zero or NaN on the diagonal.
extern "C" __global__ void __launch_bounds__(THREADS) factorise(PanelArguments p) {
    __shared__ double lower[PANEL][PANEL + 1];
    load_lower(p.square, lower);
    u32 i = threadIdx.x;
    for (u32 j = 0; j < p.square.rows; j++) {
        bool is_active = j <= i && i < p.square.rows;
        double rest = is_active ? lower[i][j] : 0;
        for (u32 k = 0; is_active && k < j; k++) rest = fma(-lower[i][k], lower[j][k], rest);
        if (i == j) p.square.at(j, j) = lower[j][j] = sqrt(rest);
        __syncthreads();
        if (is_active && i > j) p.square.at(i, j) = lower[i][j] = rest / lower[j][j];
        __syncthreads();
    }
}

// Replaces each row b by the x with Lx = b, a row to a thread.
extern "C" __global__ void __launch_bounds__(THREADS) substitute(PanelArguments p) {
    __shared__ double lower[PANEL][PANEL + 1];
    load_lower(p.square, lower);
    u64 row = u64(blockIdx.x) * THREADS + threadIdx.x;
    if (row >= p.rows.rows) return;
    double x[PANEL];
#pragma unroll
    for (u32 j = 0; j < PANEL; j++)
        if (j < p.square.rows) {
            double rest = p.rows.at(row, j);
#pragma unroll
            for (u32 k = 0; k < j; k++) rest = fma(-x[k], lower[j][k], rest);
            p.rows.at(row, j) = x[j] = rest / lower[j][j];
        }
}
