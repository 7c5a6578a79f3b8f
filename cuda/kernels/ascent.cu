// Steps of the subgradient method, as in solver/src/subgradient, on multipliers in the CPU's
// layout. They are a search: the CPU evaluates the bound at whatever multipliers come back.
//
// A step passes over the first layer in tiles, each of which leaves its part of every term's move
// and of every feature's pull. The last layer and the inputs then follow from those parts. The
// tiles are fixed, so the result does not depend on the number of blocks.

// A tile has a term for each thread, and this many features. AHEAD of them are read at once.
constexpr u32 FEATURES = 16, AHEAD = 4;
constexpr u32 LANES = 8;

struct Multiplier {
    float value, first, second;
};

// These mirror cuda/src/ascent.rs.
struct Units {
    enum Which { MU, LAMBDA };
    float cells[2][3][LANES];

    Multiplier get(Which which, u32 lane) const {
        return {cells[which][0][lane], cells[which][1][lane], cells[which][2][lane]};
    }

    void set(Which which, u32 lane, Multiplier to) {
        cells[which][0][lane] = to.value;
        cells[which][1][lane] = to.first;
        cells[which][2][lane] = to.second;
    }
};
struct Adam {
    float rate, epsilon;

    Multiplier ascend(Multiplier from, float subgradient, float scale) const {
        float g = subgradient + 1e-17f;
        float first = from.first * 0.9f + g * (1 - 0.9f);
        float second = from.second * 0.999f + g * (1 - 0.999f) * g;
        return {from.value + scale * rate * first / (sqrtf(second) + epsilon), first, second};
    }
};
struct OutputUnit {
    double w, low, high, origin, lowest, highest, reach, scale;
};
struct AscentArguments {
    Curve curve;
    u64 terms, features, steps;
    const OutputUnit* outputs;
    const float* influence;
    const float* entries;  // [feature][term]: RBF's offsets, or else the slopes
    const float* radii;    // RBF only
    const Adam* schedule;
    Units *last, *first;  // `first` is [feature][term / LANES], for RBF only
    float* inputs;
    float* move_parts;  // [tile of features][term]
    float* pull_parts;  // [tile of terms][feature]
    u32* counters;      // arrivals at barriers, and steps with a subgradient

    bool has_squares() const { return curve.kind == Curve::EXP; }
    u32 term_tiles() const { return div_ceil(terms, THREADS); }
    u32 feature_tiles() const { return div_ceil(features, FEATURES); }
    Units& units(u32 feature, u32 term) const { return first[(feature * terms + term) / LANES]; }
    float last_mu(u32 term) const { return last[term / LANES].get(Units::MU, term % LANES).value; }
};

// Waits for every block. The launch is cooperative, so they are all resident.
inline void grid_barrier(u32* arrivals, u32& expected) {
    expected += gridDim.x;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(arrivals, 1u);
        while (*(volatile u32*)arrivals < expected) __nanosleep(20);
        __threadfence();
    }
    __syncthreads();
}

// Steps one unit of RBF's first hidden layer, and returns the rise of its square.
inline float step_square(Multiplier& mu, Multiplier& lambda, float offset, float radius,
                         float input, float above, Adam adam, float& violation) {
    float distance = fabsf(offset);
    float shift = above + lambda.value > 0 ? -fminf(distance, radius) : radius;
    float rise = (distance + distance + shift) * shift;
    float bend = -2 * lambda.value, slope = mu.value + bend * offset;
    float delta = fabsf(slope) < bend * radius ? -slope / bend : slope > 0 ? -radius : radius;
    float mu_gap = delta - radius * input, lambda_gap = rise - (offset + offset + delta) * delta;
    violation += fabsf(mu_gap) + fabsf(lambda_gap);
    mu = adam.ascend(mu, mu_gap, (distance + radius) * 2);
    lambda = adam.ascend(lambda, lambda_gap, 1);
    return rise;
}

// With MOVES, finds each term's move from the inputs and steps RBF's first layer. Leaves the pulls
// of the multipliers as they then are. Returns whether this thread saw a subgradient.
template <bool MOVES>
bool pass(const AscentArguments& n, Adam adam) {
    constexpr u32 PARTS = THREADS / FEATURES;
    __shared__ float pulls[FEATURES][THREADS + PARTS];
    bool is_active = false;
    for (u32 tile = blockIdx.x; tile < n.term_tiles() * n.feature_tiles(); tile += gridDim.x) {
        u32 across = tile % n.term_tiles(), down = tile / n.term_tiles();
        u32 term = across * THREADS + threadIdx.x, lane = term % LANES, base = down * FEATURES;
        u32 rows = term >= n.terms ? 0 : n.features - base;
        float influence = rows ? n.influence[term] : 0, above = rows ? n.last_mu(term) : 0;
        float move = 0, violation = 0;
        for (u32 from = 0; from < FEATURES; from += AHEAD) {
            Multiplier mu[AHEAD] = {}, lambda[AHEAD] = {};
            float entry[AHEAD] = {}, input[AHEAD] = {}, radius[AHEAD] = {};
#pragma unroll
            for (u32 i = 0; i < AHEAD; i++) {
                u32 feature = base + from + i;
                if (from + i >= rows) continue;
                entry[i] = n.entries[feature * n.terms + term];
                if (MOVES) input[i] = n.inputs[feature];
                if (!n.has_squares()) continue;
                mu[i] = n.units(feature, term).get(Units::MU, lane);
                lambda[i] = n.units(feature, term).get(Units::LAMBDA, lane);
                radius[i] = n.radii[feature];
            }
#pragma unroll
            for (u32 i = 0; i < AHEAD; i++) {
                if (MOVES && !n.has_squares()) move += entry[i] * input[i];
                if (MOVES && n.has_squares() && from + i < rows) {
                    move -= step_square(mu[i], lambda[i], entry[i], radius[i], input[i], above,
                                        adam, violation);
                    n.units(base + from + i, term).set(Units::MU, lane, mu[i]);
                    n.units(base + from + i, term).set(Units::LAMBDA, lane, lambda[i]);
                }
                float pull = n.has_squares() ? mu[i].value : above * entry[i];
                pulls[from + i][threadIdx.x] = influence * pull;
            }
        }
        if (MOVES && rows) n.move_parts[down * n.terms + term] = move;
        is_active |= influence * violation != 0;

        __syncthreads();
        u32 row = threadIdx.x / PARTS, part = threadIdx.x % PARTS;
        float pull = 0;
        for (u32 i = part; i < THREADS; i += PARTS) pull += pulls[row][i];
        pulls[row][part] = pull;
        __syncthreads();
        if (part == 0 && base + row < n.features) {
            for (u32 i = 1; i < PARTS; i++) pull += pulls[row][i];
            n.pull_parts[across * n.features + base + row] = pull;
        }
        __syncthreads();
    }
    return is_active;
}

// Moves each input to the end of its interval that the pulls lead to. The blocks go in reverse, so
// that this runs beside the last layer.
inline void choose_inputs(const AscentArguments& n) {
    u32 start = (gridDim.x - 1 - blockIdx.x) * THREADS + threadIdx.x;
    for (u32 feature = start; feature < n.features; feature += gridDim.x * THREADS) {
        float pull = 0;
        for (u32 tile = 0; tile < n.term_tiles(); tile++)
            pull += n.pull_parts[tile * n.features + feature];
        n.inputs[feature] = float(pull > 0) - float(pull < 0);
    }
}

// Returns whether this thread saw a subgradient.
inline bool step_last_layer(const AscentArguments& n, Adam adam) {
    bool is_active = false;
    for (u32 term = blockIdx.x * THREADS + threadIdx.x; term < n.terms;
         term += gridDim.x * THREADS) {
        float move = 0;
#pragma unroll 8
        for (u32 tile = 0; tile < n.feature_tiles(); tile++)
            move += n.move_parts[tile * n.terms + term];
        OutputUnit o = n.outputs[term];
        Units& units = n.last[term / LANES];
        u32 lane = term % LANES;
        Multiplier mu = units.get(Units::MU, lane), lambda = units.get(Units::LAMBDA, lane);
        double weight = lambda.value * fabs(o.w);
        auto least =
            Term{n.curve, -weight, o.low, o.high}.tilted_minimum(o.origin, mu.value * o.scale);
        double moved = clamp(n.has_squares() ? move / o.reach : move, -2, 2);
        double range = o.highest - o.lowest + (fabs(o.highest) + fabs(o.lowest)) * 1e-12 + TINY;
        float mu_gap = (least.at - o.origin) / o.reach - moved;
        float lambda_gap = ((o.w + weight > 0 ? o.lowest : o.highest) - least.output) / range;
        is_active |= n.influence[term] * (fabsf(mu_gap) + fabsf(lambda_gap)) != 0;
        units.set(Units::MU, lane, adam.ascend(mu, mu_gap, 1));
        units.set(Units::LAMBDA, lane, adam.ascend(lambda, lambda_gap, 1));
    }
    return is_active;
}

// Takes the schedule's steps, up to and including the first whose subgradient is zero.
extern "C" __global__ void __launch_bounds__(THREADS, 3) ascend(AscentArguments n) {
    u32 arrivals = 0;
    volatile u32& active_steps = n.counters[1];
    for (u32 step = 0; step < n.steps; step++) {
        Adam adam = n.schedule[step];
        // RBF's pulls come from its first layer, so the last step's pass has found them.
        if (step == 0 || !n.has_squares()) {
            pass<false>(n, adam);
            grid_barrier(n.counters, arrivals);
            choose_inputs(n);
            grid_barrier(n.counters, arrivals);
        }
        bool is_active = pass<true>(n, adam);
        grid_barrier(n.counters, arrivals);
        is_active |= step_last_layer(n, adam);
        if (n.has_squares()) choose_inputs(n);
        if (__syncthreads_or(is_active) && threadIdx.x == 0) active_steps = step + 1;
        grid_barrier(n.counters, arrivals);
        if (active_steps <= step) return;
    }
}
