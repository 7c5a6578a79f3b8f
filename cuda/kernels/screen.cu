// The screen's sums for a panel of samples. solver/src/screen has the inequality and the rounding
// argument: products in f32, and everything after them in f64.
//
// Scores take `project` and `sum_values`. Bounds take `project`, `sum_lines`, `gradients` and
// `falls`. Every sum has a fixed order, so a sample's result does not depend on its panel.

// Added to each slope, this covers its underflow in f32.
constexpr double FLOOR = 1e-14;
// A block sums for this many samples, each in SLICES interleaved parts.
constexpr u32 GROUP = 8, SLICES = THREADS / GROUP;

// These mirror cuda/src/screen.rs.
struct VectorFacts {
    double offset, offset_size, norm, dot_error;
};
struct BoxFacts {
    double decayed, span, depth, bias_reach;
};
struct ScoreTerms {
    u64 first_term, terms, first_slope;
    double sign, bias;
};
struct Sums {
    double value, magnitude, argument_error, slope_norm, bias_slope, fall;
};
struct ScreenArguments {
    Curve curve;
    double factor, argument_error;
    u64 vector_count, features;
    const float* entries;  // [vector][feature]
    const VectorFacts* vectors;
    const u32* rows;
    const double* coefficients;
    u64 samples, planes;
    const float* coordinates;  // [sample][centre, radius][feature]
    const BoxFacts* boxes;
    const ScoreTerms* scores;
    float* products;   // [s·c, |s|·r][vector][sample]
    float* slopes;     // [term][sample]
    float* gradients;  // [score][feature][sample]
    Sums* sums;        // [score][sample]
};

// A block's place among the tiles of several products with `rows` rows and a column for each
// sample.
struct Tile {
    u32 across, down, product;

    Tile(const ScreenArguments& p, u64 rows) {
        u32 wide = div_ceil(p.samples, TILE), high = div_ceil(rows, TILE);
        across = blockIdx.x % wide, down = blockIdx.x / wide % high;
        product = blockIdx.x / wide / high;
    }
};

// A thread's share of the sums for one score and one sample.
struct Share {
    u32 score, sample, slice;

    Share(const ScreenArguments& p) {
        u32 groups = div_ceil(p.samples, GROUP);
        score = blockIdx.x / groups, slice = threadIdx.x / GROUP;
        sample = blockIdx.x % groups * GROUP + threadIdx.x % GROUP;
    }

    // Adds the other slices' parts to slice 0's.
    template <u32 COUNT>
    void gather(double (&parts)[COUNT]) const {
        __shared__ double all[COUNT][THREADS];
        for (u32 i = 0; i < COUNT; i++) all[i][threadIdx.x] = parts[i];
        __syncthreads();
        if (slice > 0) return;
        for (u32 i = 0; i < COUNT; i++)
            for (u32 other = 1; other < SLICES; other++)
                parts[i] += all[i][other * GROUP + threadIdx.x];
    }
};

extern "C" __global__ void __launch_bounds__(THREADS, 2) project(ScreenArguments p) {
    Tile tile(p, p.vector_count);
    u32 plane = tile.product;
    auto vector = [=](u32 row, u32 feature) {
        float entry = p.entries[row * p.features + feature];
        return plane == 0 ? entry : fabsf(entry);
    };
    auto box = [=](u32 sample, u32 feature) {
        return p.coordinates[(sample * p.planes + plane) * p.features + feature];
    };
    auto store = [=](u32 row, u32 sample, float sum) {
        p.products[(plane * p.vector_count + row) * p.samples + sample] = sum;
    };
    auto left = factor(ALONG_K, tile.down, p.vector_count, vector);
    multiply<float>(left, factor(ALONG_K, tile.across, p.samples, box), p.features, store);
}

// Sums each term's value at the centre or, with LINES, that of a line below it in the box.
template <bool LINES>
void sum_terms(const ScreenArguments& p) {
    enum { VALUE, MAGNITUDE, ARGUMENT_ERROR, SLOPE_NORM };
    Share share(p);
    double sums[4] = {}, bias_slope = 0;
    auto add = [&](Term term, double z, double size, double doubt, double norm) {
        // A convex term's tangent holds everywhere, so the interval plays no part.
        if (LINES && term.w > 0 && term.curve.convex_side() == 0) term.low = term.high = z;
        Jet most = term.magnitude(size);
        Jet line = LINES ? term.line(z) : Jet{term.w * term.curve.jet(z).value, most.slope};
        sums[VALUE] += line.value;
        sums[MAGNITUDE] += most.value;
        sums[ARGUMENT_ERROR] += fabs(line.slope) * doubt;
        if (LINES) sums[SLOPE_NORM] += (fabs(line.slope) + FLOOR) * norm;
        return line.slope;
    };
    if (share.sample < p.samples) {
        ScoreTerms score = p.scores[share.score];
        BoxFacts box = p.boxes[share.sample];
        for (u64 i = share.slice; i < score.terms; i += SLICES) {
            u32 row = p.rows[score.first_term + i];
            VectorFacts vector = p.vectors[row];
            const float* product = &p.products[row * p.samples + share.sample];
            double z = product[0] * p.factor + vector.offset - box.decayed;
            double reach = LINES ? product[p.vector_count * p.samples] * p.factor : 0;
            // z and the reach are included so that an f32 overflow is not lost.
            double size =
                box.span * vector.norm + box.decayed + fabs(z) + reach + vector.offset_size;
            double doubt = box.span * vector.dot_error + size * p.argument_error;
            double w = score.sign * p.coefficients[score.first_term + i];
            Term term{p.curve, w, z - (reach + doubt), z + (reach + doubt)};
            double slope = add(term, z, size, doubt, vector.norm);
            if (LINES) p.slopes[(score.first_slope + i) * p.samples + share.sample] = slope;
        }
        // The RBF bias is a term whose argument has a quadratic part, taken at its worse extreme.
        if (LINES && p.curve.kind == Curve::EXP && share.slice == 0) {
            double bias = score.sign * score.bias, z = bias > 0 ? 0 : box.depth;
            double size = z + box.bias_reach, reach = box.bias_reach + size * p.argument_error;
            bias_slope =
                add({p.curve, bias, z - reach, z + reach}, z, size, 0, box.span * p.factor);
        }
    }
    share.gather(sums);
    if (share.sample < p.samples && share.slice == 0)
        p.sums[share.score * p.samples + share.sample] = {
            sums[VALUE], sums[MAGNITUDE], sums[ARGUMENT_ERROR], sums[SLOPE_NORM], bias_slope, 0};
}

extern "C" __global__ void __launch_bounds__(THREADS) sum_values(ScreenArguments p) { sum_terms<false>(p); }

extern "C" __global__ void __launch_bounds__(THREADS) sum_lines(ScreenArguments p) { sum_terms<true>(p); }

// Σ μᵢsᵢ for each score.
extern "C" __global__ void __launch_bounds__(THREADS, 2) gradients(ScreenArguments p) {
    Tile tile(p, p.features);
    ScoreTerms score = p.scores[tile.product];
    const u32* rows = &p.rows[score.first_term];
    const float* slopes = &p.slopes[score.first_slope * p.samples];
    auto vector = [=](u32 feature, u32 term) {
        return p.entries[rows[term] * p.features + feature];
    };
    auto slope = [=](u32 sample, u32 term) { return slopes[term * p.samples + sample]; };
    auto store = [=](u32 feature, u32 sample, float sum) {
        p.gradients[(tile.product * p.features + feature) * p.samples + sample] = sum;
    };
    auto left = factor(ACROSS_K, tile.down, p.features, vector);
    multiply<float>(left, factor(ACROSS_K, tile.across, p.samples, slope), score.terms, store);
}

// r·|Σ μᵢsᵢ + μ₀c|: how far the sum of the lines can fall in the box.
extern "C" __global__ void __launch_bounds__(THREADS) falls(ScreenArguments p) {
    Share share(p);
    u64 place = share.score * p.samples + share.sample;
    double fall[1] = {};
    if (share.sample < p.samples) {
        const float *centre = &p.coordinates[share.sample * 2 * p.features];
        const float *radius = centre + p.features;
        double bias_slope = p.sums[place].bias_slope;
        for (u64 j = share.slice; j < p.features; j += SLICES) {
            double gradient =
                p.gradients[(share.score * p.features + j) * p.samples + share.sample];
            fall[0] += radius[j] * fabs(gradient + bias_slope * centre[j]);
        }
    }
    share.gather(fall);
    if (share.sample < p.samples && share.slice == 0) p.sums[place].fall = fall[0];
}
