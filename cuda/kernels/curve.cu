// The solver's curves and their relaxations, operation for operation as in solver/src/curve, which
// has the arguments for their soundness and their rounding. CUDA promises no error bound for its
// own exp and tanh, so they are not used.

typedef unsigned u32;
typedef unsigned long long u64;

// Every kernel runs in blocks of this many threads.
constexpr u32 THREADS = 256;
constexpr double TINY = 1e-290;

// As on the CPU, fmin and fmax drop a NaN, so error terms never use them.
inline double clamp(double x, double low, double high) { return fmin(fmax(x, low), high); }

inline u64 div_ceil(u64 count, u64 group) { return (count + group - 1) / group; }

inline double exponential(double z) {
    constexpr double ROUNDER = 0x1.8p52 + 1023;
    z = clamp(z, -708, 710);
    double rounded = z * 1.4426950408889634 + ROUNDER, k = rounded - ROUNDER;
    double r = fma(k, -1.9082149292705877e-10, fma(k, -0.6931471803691238, z)), square = r * r;
    double even = 1 / 479001600.0, odd = 1 / 6227020800.0;
    even = fma(even, square, 1 / 3628800.0), odd = fma(odd, square, 1 / 39916800.0);
    even = fma(even, square, 1 / 40320.0), odd = fma(odd, square, 1 / 362880.0);
    even = fma(even, square, 1 / 720.0), odd = fma(odd, square, 1 / 5040.0);
    even = fma(even, square, 1 / 24.0), odd = fma(odd, square, 1 / 120.0);
    even = fma(even, square, 1 / 2.0), odd = fma(odd, square, 1 / 6.0);
    even = fma(even, square, 1.0), odd = fma(odd, square, 1.0);
    return fma(odd, r, even) * __longlong_as_double(u64(__double_as_longlong(rounded)) << 52);
}

// ln x to about six places, for searches.
inline double rough_ln(double x) {
    x = clamp(x, 1e-300, 1e300);
    double guess = (__double_as_longlong(x) * 0x1p-52 - 1022.957) * 0.6931471805599453;
    double back = exponential(guess);
    return guess + (x - back) / (x + back) * 2;
}

struct Jet {
    double value, slope;
};

struct Curve {
    enum Kind : u32 { EXP, POWER, TANH } kind;
    u32 degree;
    double touch_ratio;

    // 1 for an odd h that is convex right of zero, -1 if left of it, and 0 if h is convex.
    double convex_side() const {
        return kind == TANH ? -1 : kind == POWER && degree >= 3 && degree % 2 == 1;
    }

    Jet jet(double z) const {
        if (kind == EXP) {
            double value = exponential(z);
            return {value, value};
        }
        if (kind == TANH) {
            double value = 1 - 2 / (exponential(z * 2) + 1);
            return {value, 1 - value * value};
        }
        if (degree < 2) return degree == 0 ? Jet{1, 0} : Jet{z, 1};
        double lowest = 1, base = z;
        for (u32 rest = degree - 2; rest > 0; rest /= 2, base *= base)
            if (rest % 2 == 1) lowest *= base;
        return {lowest * z * z, lowest * z * degree};
    }

    // Upper bounds on |h| and |h'|.
    Jet magnitude(double low, double high) const {
        if (kind == TANH) return {1, 1};
        return jet(kind == EXP ? high : fmax(fabs(low), fabs(high)));
    }

    double where_slope_is(double slope) const {
        if (kind == EXP) return rough_ln(slope);
        if (kind == TANH) {
            slope = clamp(slope, 1e-200, 1);
            double above_one = sqrt(1 - slope) + 1;
            return rough_ln(above_one * above_one / slope) * 0.5;
        }
        if (degree <= 2) return slope * 0.5;
        if (degree == 3) return sqrt(fmax(slope, 0.0) / 3);
        bool is_odd = degree % 2 == 1;
        double root = exponential(rough_ln((is_odd ? slope : fabs(slope)) / degree) / (degree - 1));
        return is_odd || slope > 0 ? root : -root;
    }

    double touch(double depth) const {
        if (kind == POWER) return depth * touch_ratio;
        double root = sqrt(sqrt(sqrt(sqrt(depth + sqrt(depth * depth + 1)))));
        return (root - 1 / root) * 4;
    }
};

// w·h(z) for z in [low, high].
struct Term {
    Curve curve;
    double w, low, high;

    // What rounding errors are relative to, and a bound on the term's slope.
    Jet magnitude(double size) const {
        Jet most = curve.magnitude(low, high);
        double weight = fabs(w), span = size + 1;
        double underflow = (weight + 1) * (span * span * TINY);
        double overflow = (weight + 1) * (most.value + most.slope) * span * 1024 * 0.0;
        double total = weight * fma(most.slope, size, most.value) + underflow + overflow;
        return {total, weight * most.slope};
    }

    // The value at `origin` and the slope of a line below the term.
    Jet line(double origin) const {
        double at = clamp(origin, low, high), side = curve.convex_side();
        if (side == 0) return line_through(origin, w > 0 ? at : high, w > 0, 0);
        double flip = w * side > 0 ? 1 : -1;
        Term mirrored{curve, w * flip, fmin(low * flip, high * flip),
                      fmax(low * flip, high * flip)};
        double touch = fmax(curve.touch(fmax(-mirrored.low, 0.0)), 0.0);
        double point = fmin(fmax(at * flip, touch), mirrored.high);
        bool use_tangent = mirrored.high - touch > 0;
        Jet line = mirrored.line_through(origin * flip, point, use_tangent, fmax(point, 0.0));
        return {line.value, line.slope * flip};
    }

    Jet line_through(double origin, double point, bool use_tangent, double convex_length) const {
        Jet start = curve.jet(low), end = curve.jet(point);
        double middle = curve.convex_side() < 0 ? 1 : 0;
        double steepest = fmax(fmax(fabs(start.slope), fabs(end.slope)), middle);
        double chord = (end.value - start.value) / fmax(point - low, TINY);
        double slope = w * (use_tangent ? end.slope : clamp(chord, -steepest, steepest));
        double sag = fmax((w * end.slope - slope) * convex_length, 0.0);
        double from_start = w * start.value - slope * (low - origin);
        double from_end = w * end.value - slope * (point - origin) - sag;
        return {fmin(from_start, from_end), slope};
    }

    struct Place {
        double at, output;
    };

    // About where w·h(z) + tilt·z is least, and h there. For searches.
    Place tilted_minimum(double origin, double tilt) const {
        double stationary = curve.where_slope_is(-tilt / (fabs(w) > 0 ? w : 1));
        double from = low, to = w > 0 ? high : low, middle = clamp(0, low, high);
        if (w * curve.convex_side() > 0)
            from = middle, to = high;
        else if (curve.convex_side() != 0)
            to = middle, stationary = -stationary;
        double at = clamp(stationary, from, to);
        Jet jet = curve.jet(at);
        double slope = w * jet.slope + tilt, sag = fmin(slope * (from - at), slope * (to - at));
        double least = w * jet.value + tilt * (at - origin) + sag;
        Place place{at, jet.value};
        for (u32 side = 0; side < 2; side++) {
            double end = side == 0 ? low : high, output = curve.jet(end).value;
            double value = w * output + tilt * (end - origin);
            if (value < least) least = value, place = {end, output};
        }
        return place;
    }
};
