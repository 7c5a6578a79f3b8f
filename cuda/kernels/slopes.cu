// Products with a ridge's matrix D, whose entry (i, j) is sᵢⱼ·scaleⱼ − βᵢ·shiftⱼ. The vectors s stay
// on the GPU, so a request carries only a few numbers for each row and each column.
//
// Rounding: each term is the expression in solver/src/algebra/slopes.rs, operation for operation. Only
// the order of the sum differs, and a zero of s adds exactly nothing.

// A block works out this many sums, each in this many parts.
constexpr u32 SUMS = 8, PARTS = THREADS / SUMS;

enum Map { PLAIN, ABSOLUTE, SQUARE };

// Where a request's numbers and its sums start, and the first block that works on it.
struct Request {
    u64 terms, features, map, is_by_column, start, first_sum, first_block;
};

struct SlopesArguments {
    View vectors;
    // The requests, and then their numbers.
    const u64* words;
    u64 requests;
    double* output;
};

// A request's numbers: two for each row, three for each column, and then any others.
struct Slopes {
    const SlopesArguments& all;
    const Request& request;

    u64 word(u64 at) const { return all.words[request.start + at]; }
    double number(u64 at) const { return __longlong_as_double(word(at)); }
    u64 column(u64 j) const { return 2 * request.terms + 3 * j; }
    double other(u64 at) const { return number(column(request.features) + at); }
    double shifted(u64 i, u64 j) const { return number(2 * i + 1) * number(column(j) + 2); }

    double scaled(u64 i, u64 j) const {
        return all.vectors.at(word(2 * i), word(column(j))) * number(column(j) + 1);
    }

    // How much larger the map of an entry is than it would be if the vector were zero there.
    double excess(u64 i, u64 j) const {
        if (request.map == PLAIN) return scaled(i, j);
        double shift = shifted(i, j), entry = scaled(i, j) - shift;
        return request.map == ABSOLUTE ? fabs(entry) - fabs(shift) : entry * entry - shift * shift;
    }
};

// For each request, the excess summed along each row, or down each column with the other numbers as
// weights. Either way, neighbouring threads read along a vector.
extern "C" __global__ void __launch_bounds__(THREADS) sum_slopes(SlopesArguments all) {
    __shared__ double parts[SUMS][PARTS + 1];
    const Request* own = (const Request*)all.words + all.requests - 1;
    while (own->first_block > blockIdx.x) own--;
    const Request request = *own;
    Slopes d{all, request};
    bool is_by_column = request.is_by_column;
    u32 slot = is_by_column ? threadIdx.x % SUMS : threadIdx.x / PARTS;
    u32 part = is_by_column ? threadIdx.x / SUMS : threadIdx.x % PARTS;
    u64 at = (blockIdx.x - request.first_block) * SUMS + slot;
    bool is_inside = at < (is_by_column ? request.features : request.terms);
    double sum = 0;
    if (is_inside && is_by_column)
        for (u64 i = part; i < request.terms; i += PARTS) sum += d.other(i) * d.excess(i, at);
    else if (is_inside)
        for (u64 j = part; j < request.features; j += PARTS) sum += d.excess(at, j);
    parts[slot][part] = sum;
    __syncthreads();
    if (!is_inside || part > 0) return;
    for (u32 other = 1; other < PARTS; other++) sum += parts[slot][other];
    all.output[request.first_sum + at] = sum;
}

// Writes out one request's D, a row to a block. The other numbers name a row, and give it outright.
extern "C" __global__ void __launch_bounds__(THREADS) form_slopes(SlopesArguments all) {
    const Request request = *(const Request*)all.words;
    Slopes d{all, request};
    u64 i = blockIdx.x;
    bool is_given = d.word(d.column(request.features)) == i;
    for (u64 j = threadIdx.x; j < request.features; j += THREADS)
        all.output[i * request.features + j] =
            is_given ? d.other(1 + j) : d.scaled(i, j) - d.shifted(i, j);
}
