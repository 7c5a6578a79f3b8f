//! One term φ = w·h on an interval, and the lines, parabolas and cubics that stay below it.
//!
//! A line is below a concave piece if it is at the piece's ends, and below a convex piece if it is
//! below a tangent. For the others, let N be φ less a polynomial that touches it at a, with N″(a) ≥ 0.
//! If N″ has no local minimum between a and an end, N is first convex and then concave, so it is
//! least at a or at that end. Otherwise Taylor's remainder bounds it.

use svmcert_common::Kernel;

use crate::real::{Ends, Real, real};

/// Where tanh″ is least, and a number just above the size of that.
const TANH_DIP: [f64; 2] = [0.658_478_948_462, 0.769_800_358_92];

/// The scalar function h of a kernel.
#[derive(Debug, Clone, Copy)]
pub enum Curve {
    Exp,
    Tanh,
    /// zᵈ. For an odd d, the chord from −1 touches it at about the second number.
    Power(u32, f64),
}

/// w·h(z) for z between the ends.
#[derive(Debug, Clone, Copy)]
pub struct Term {
    pub curve: Curve,
    pub weight: f64,
    pub ends: Ends,
}

/// value + slope·(z − at) + curvature·(z − at)²
#[derive(Debug, Clone, Copy, Default)]
pub struct Parabola {
    pub at: f64,
    pub value: Real,
    pub slope: Real,
    pub curvature: f64,
}

impl Curve {
    pub fn of(kernel: Kernel) -> Self {
        match kernel {
            Kernel::Linear => Self::Power(1, 1.0),
            Kernel::Rbf { .. } => Self::Exp,
            Kernel::Sigmoid { .. } => Self::Tanh,
            Kernel::Polynomial { degree, .. } => {
                let d = f64::from(degree.max(3));
                let improve = |ratio: f64, _| ((d - 1.0) * ratio + d).powf(1.0 / (1.0 - d));
                Self::Power(degree, (0..20).fold(1.0, improve))
            }
        }
    }

    /// h and its first N − 1 derivatives.
    pub fn derivatives<const N: usize>(self, z: Real) -> [Real; N] {
        match self {
            Self::Exp => [z.exp(); N],
            Self::Tanh => {
                let value = z.tanh();
                let slope = real(1.0) - value * value;
                std::array::from_fn(|order| match order {
                    0 => value,
                    1 => slope,
                    2 => value * slope * -2.0,
                    _ => slope * (real(4.0) - slope * 6.0),
                })
            }
            Self::Power(degree, _) => std::array::from_fn(|order| {
                let factors = (0..order as u32).map(|k| f64::from(degree.saturating_sub(k)));
                z.powi(degree.saturating_sub(order as u32)) * factors.product::<f64>()
            }),
        }
    }
}

impl Term {
    /// φ and its first N − 1 derivatives.
    pub fn at<const N: usize>(&self, z: f64) -> [Real; N] {
        self.curve.derivatives(real(z)).map(|own| own * self.weight)
    }

    /// The tangent at a point.
    pub fn tangent(&self, at: f64) -> Parabola {
        let [value, slope] = self.at(at);
        Parabola { at, value, slope, curvature: 0.0 }
    }

    /// Every slope of φ. No curve's slope turns anywhere but at zero.
    pub fn slopes(&self) -> Real {
        let [low, high] = self.ends;
        let found = [low, high, low.max(0.0).min(high)].map(|z| self.at::<2>(z)[1]);
        let least = found.iter().fold(f64::INFINITY, |least, own| least.min(own.low()));
        Real::between(least, found.iter().fold(least, |most, own| most.max(own.high())))
    }

    /// A line below φ, with about the slope of φ's convex envelope at `at`.
    pub fn line(&self, at: f64) -> Parabola {
        let ([low, high], sign) = (self.ends, self.weight.signum());
        let at = at.max(low).min(high);
        // An odd φ is convex on one side of zero, and concave on the other.
        let side = match self.curve {
            Curve::Tanh => -sign,
            Curve::Power(degree, _) if degree >= 3 && degree % 2 == 1 => sign,
            Curve::Power(0 | 1, _) => return self.tangent(at),
            Curve::Exp | Curve::Power(..) if sign > 0.0 => return self.tangent(at),
            Curve::Exp | Curve::Power(..) => return self.line_from(low, high, true, &[]),
        };
        let [near, far] = if side > 0.0 { [low, high] } else { [high, low] };
        let depth = (-side * near).max(0.0);
        let touch = match self.curve {
            Curve::Power(_, ratio) => ratio * depth,
            Curve::Exp | Curve::Tanh => 8.0 * (depth.asinh() / 16.0).sinh(),
        };
        let point = side * (side * at).max(touch).min(side * far);
        let convex: &[f64] = if side * far > 0.0 { &[0.0, far] } else { &[] };
        self.line_from(near, point, side * far <= touch, convex)
    }

    /// The chord from `start` to `at` or else the tangent at `at`, lowered as far as it has to be.
    /// φ is concave from `start` up to `at`, or up to the ends of a `convex` piece that holds `at`.
    fn line_from(&self, start: f64, at: f64, is_chord: bool, convex: &[f64]) -> Parabola {
        let ([first, first_slope], [value, tangent]) = (self.at(start), self.at(at));
        // A very short chord is mostly rounding, so it is kept within φ's slopes.
        let middle = if let Curve::Tanh = self.curve { self.weight.abs() } else { 0.0 };
        let steepest = first_slope.mid.abs().max(tangent.mid.abs()).max(middle);
        let chord = ((value.mid - first.mid) / (at - start)).max(-steepest).min(steepest);
        let slope = real(if is_chord { chord } else { tangent.mid });
        let below = |&end: &f64| value + (tangent - slope) * (real(end) - at);
        let others = convex.iter().map(below).chain([first - slope * (real(start) - at)]);
        let value = real(others.fold(value.low(), |least, own| least.min(own.low())));
        Parabola { at, value, slope, curvature: 0.0 }
    }

    /// A parabola below φ that touches it at `at`. If `is_cubic`, it is below φ less φ‴(z − at)³ / 6.
    pub fn parabola(&self, at: f64, is_cubic: bool) -> Parabola {
        let [value, slope, second, third] = self.at(at);
        let (cubic, taylor) = (if is_cubic { third / 6.0 } else { real(0.0) }, second * 0.5);
        let (mut curvature, mut loss) = (taylor.low(), 0.0_f64);
        for end in [self.ends[0].min(at), self.ends[1].max(at)] {
            let (step, [far, _, far_second]) = (real(end) - at, self.at(end));
            let piece = [at.min(end), at.max(end)];
            // Taylor's remainder always gives a curvature. The ends may give a better one.
            let (safe, has_dip) = if is_cubic {
                let (most, turns) = self.fourth(piece);
                (taylor - step * step * most / 24.0, turns)
            } else {
                self.dip(piece).map_or((far_second * 0.5, false), |least| (least * 0.5, true))
            };
            let rest = far - value - (slope + cubic * step * step) * step;
            // Near an end this quotient is mostly rounding. Its upper end keeps convex whatever a
            // certificate's multipliers did, and the loss pays for the excess.
            let own = (rest.high() / step.mid / step.mid).min(taylor.low());
            if !has_dip && own > safe.low() {
                loss = loss.max((step * own * step - rest).high());
                curvature = curvature.min(own);
            } else {
                curvature = curvature.min(safe.low());
            }
        }
        Parabola { at, value: value - loss, slope, curvature }
    }

    /// The least φ″ anywhere, if φ″ has a local minimum between the ends.
    fn dip(&self, [low, high]: Ends) -> Option<Real> {
        match self.curve {
            Curve::Exp => None,
            Curve::Tanh => (low - 1e-9..=high + 1e-9)
                .contains(&TANH_DIP[0].copysign(self.weight))
                .then(|| real(-TANH_DIP[1]) * self.weight.abs()),
            Curve::Power(degree, _) => {
                let has_one = degree >= 4 && degree % 2 == 0 && self.weight > 0.0;
                (has_one && low < 0.0 && high > 0.0).then_some(real(0.0))
            }
        }
    }

    /// At least |φ⁗| between the ends, and whether φ⁗ may change its sign there.
    fn fourth(&self, [low, high]: Ends) -> (Real, bool) {
        let farthest = high.max(-low);
        match self.curve {
            Curve::Exp => (real(self.at::<1>(high)[0].size()), false),
            // tanh⁗ = 8h(2 − 3h²)(1 − h²) is under 16|z|, and under 4.09.
            Curve::Tanh => (real((16.0 * farthest).min(4.09)) * self.weight.abs(), true),
            Curve::Power(degree, _) => {
                let turns = degree >= 5 && degree % 2 == 1 && low < 0.0 && high > 0.0;
                (real(self.at::<5>(farthest)[4].size()), turns)
            }
        }
    }
}
