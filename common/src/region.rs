//! The perturbations that a verdict covers.
//!
//! Feature j of a sample's region at ε is [lowⱼ − ε scaleⱼ, highⱼ + ε scaleⱼ] ∩ domainⱼ, where low
//! and high are the sample itself or its explicit box. Regions grow with ε, so a proof holds for
//! every smaller ε and a counterexample for every larger one.
//!
//! Another [`Norm`] cuts that box by the ball ‖(x − sample) / scale‖ ≤ ε. A cosine distance of ε is
//! the L2 radius ‖sample‖√(2ε), among the points that are as long as the sample.
//!
//! [`FieldRules`] scale a radius by the sample's value, keep a feature whole, or list its values. A
//! missing value never moves.
//!
//! The ends are real numbers. They are rounded outward for proofs and inward for counterexamples,
//! and not at all where they are exact, so a frozen feature keeps zero width.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::field_rules::whole_radius;
use crate::neighbourhood::norm_slack;
use crate::rounding::TINY;
use crate::{
    Ball, Dataset, Discrete, FieldRules, Group, Invalid, MISSING, Neighbourhood, Norm, Order,
    SparseRows, Sphere,
};

/// How far a point's length may be from the sample's in a cosine region, as a share of that. Few
/// points of floating-point numbers are exactly as long.
const LENGTH_TOLERANCE: f64 = 1e-8;

/// An interval for each feature.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    /// The lower ends.
    pub low: Vec<f64>,
    /// The upper ends.
    pub high: Vec<f64>,
}

impl Bounds {
    /// Whether the point has the right length and lies in the box.
    pub fn contains(&self, point: &[f64]) -> bool {
        let ends = point.iter().zip(self.low.iter().zip(&self.high));
        let outside = ends.filter(|&(x, (low, high))| !((low <= x) & (x <= high)));
        point.len() == self.low.len() && outside.count() == 0
    }

    /// Moves the point to the nearest one in the box.
    #[inline(always)]
    pub fn clamp(&self, point: &mut [f64]) {
        for ((x, low), high) in point.iter_mut().zip(&self.low).zip(&self.high) {
            *x = x.max(*low).min(*high);
        }
    }

    /// The box with every finite number in each feature that has overflowed.
    pub(crate) fn without_overflow(mut self) -> Self {
        for (low, high) in self.low.iter_mut().zip(&mut self.high) {
            if !(low.is_finite() && high.is_finite()) {
                (*low, *high) = (f64::MIN, f64::MAX);
            }
        }
        self
    }

    pub(crate) fn validate(&self, features: usize) -> Result<(), Invalid> {
        Invalid::check_count("lower ends", features, self.low.len())?;
        Invalid::check_count("upper ends", features, self.high.len())?;
        match (0..features)
            .find(|&j| self.low[j].partial_cmp(&self.high[j]).is_none_or(|o| o.is_gt()))
        {
            Some(j) => Err(Invalid::Reversed { feature: j, low: self.low[j], high: self.high[j] }),
            None => Ok(()),
        }
    }
}

/// A region between two sets that floating-point numbers describe.
#[derive(Debug, Clone, PartialEq)]
pub struct Enclosure {
    /// Contains the region.
    pub outer: Neighbourhood,
    /// Lies in the region.
    pub inner: Neighbourhood,
}

/// The shape of every sample's region. The default is the plain L∞ ball.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// How a perturbation is measured.
    pub norm: Norm,
    /// Each feature's radius as a multiple of ε. Zero freezes the feature.
    pub scale: Option<Vec<f64>>,
    /// The values that each feature can take. Ends may be infinite.
    pub domain: Option<Bounds>,
    /// The lower and the upper corner of an explicit box for each sample, in place of the sample.
    pub boxes: Option<[SparseRows; 2]>,
    /// How a table's columns move. With these, a counterexample changes as few as it can.
    #[serde(default)]
    pub fields: Option<FieldRules>,
}

impl Region {
    /// Checks the region against the data, and that the given samples lie in the domain.
    pub fn validate(
        &self,
        data: &Dataset,
        samples: impl IntoIterator<Item = u32>,
    ) -> Result<(), Invalid> {
        if let Some(scale) = &self.scale {
            Invalid::check_count("feature radii", data.features(), scale.len())?;
            scale.iter().try_for_each(|&s| Invalid::check_not_negative("a feature's radius", s))?;
        }
        if self.boxes.is_some() && self.norm != Norm::Infinity {
            return Err(Invalid::Unsupported("a box for each sample under a norm other than inf"));
        }
        for corners in self.boxes.iter().flatten() {
            Invalid::check_count("boxes", data.points().len(), corners.len())?;
            Invalid::check_limit("features in a box", corners.width(), data.features())?;
        }
        if let Some(rules) = &self.fields {
            rules.validate(data.features())?;
            if self.boxes.is_some()
                || (self.norm != Norm::Infinity && *rules != FieldRules::default())
            {
                return Err(Invalid::Unsupported(
                    "a share, a whole number or a category with boxes, or under a norm other than inf,",
                ));
            }
        }
        if let Some(domain) = &self.domain {
            domain.validate(data.features())?;
        } else if self.boxes.is_none() && self.fields.is_none() {
            return Ok(());
        }
        // Where every domain holds zero, only a sample's stored values can be outside.
        let holds_zero = |domain: &&Bounds| domain.contains(&vec![0.0; data.features()]);
        let is_plain = self.boxes.is_none() && self.fields.is_none();
        let plain = self.domain.as_ref().filter(|_| is_plain).filter(holds_zero);
        let is_inside = |sample: u32, Bounds { low, high }: &Bounds| {
            data.points().row(sample as usize).iter().all(|(j, x)| (low[j]..=high[j]).contains(&x))
        };
        samples
            .into_iter()
            .filter(|&sample| !plain.is_some_and(|domain| is_inside(sample, domain)))
            .try_for_each(|sample| self.validate_sample(data, sample))
    }

    fn validate_sample(&self, data: &Dataset, sample: u32) -> Result<(), Invalid> {
        let base = self.base(data, sample);
        base.validate(data.features())?;
        self.fields.iter().try_for_each(|rules| rules.validate_sample(data, sample))?;
        let Some(domain) = &self.domain else { return Ok(()) };
        for (feature, (&low, &high)) in domain.low.iter().zip(&domain.high).enumerate() {
            // An explicit box only has to meet the domain.
            let value =
                if base.low[feature] > high { base.low[feature] } else { base.high[feature] };
            if (base.low[feature] > high || base.high[feature] < low) && value != MISSING {
                let sample = sample as usize;
                return Err(Invalid::OutsideDomain { sample, feature, value, low, high });
            }
        }
        Ok(())
    }

    fn base(&self, data: &Dataset, sample: u32) -> Bounds {
        let corner = |rows: &SparseRows| rows.row(sample as usize).to_dense(data.features());
        let low = corner(self.boxes.as_ref().map_or(data.points(), |[lows, _]| lows));
        let high = self.boxes.as_ref().map_or_else(|| low.clone(), |[_, highs]| corner(highs));
        Bounds { low, high }
    }

    /// A box that contains the sample's region at `eps`.
    #[inline(always)]
    pub fn outer(&self, data: &Dataset, sample: u32, eps: f64) -> Bounds {
        self.rounded::<true>(data, sample, eps)
    }

    /// The same, cut by a ball that contains the region.
    #[inline(always)]
    pub fn around(&self, data: &Dataset, sample: u32, eps: f64) -> Neighbourhood {
        let bounds = self.outer(data, sample, eps);
        match self.ball::<true>(data, sample, eps) {
            Some(ball) => Neighbourhood::cut(bounds, ball),
            None => {
                Neighbourhood { discrete: self.discrete(data, sample, &bounds), ..bounds.into() }
            }
        }
    }

    /// The points of floating-point numbers in the sample's region at `eps`, but for the rounding of
    /// the radii.
    #[inline(always)]
    pub fn inner(&self, data: &Dataset, sample: u32, eps: f64) -> Neighbourhood {
        let ball = self.ball::<false>(data, sample, eps).map(Arc::new);
        let bounds = self.rounded::<false>(data, sample, eps);
        Neighbourhood { discrete: self.discrete(data, sample, &bounds), bounds, ball }
    }

    /// The values that the sample's categories and whole numbers take in its box.
    fn discrete(&self, data: &Dataset, sample: u32, Bounds { low, high }: &Bounds) -> Discrete {
        let mut discrete = Discrete::default();
        let Some(FieldRules { integers, choices, .. }) = &self.fields else { return discrete };
        let point = data.point(sample);
        for choice in choices {
            let values = choice.values_with(point[choice.feature as usize]);
            discrete.groups.push(Group::plain(choice.feature, values.into_iter()));
        }
        integers.iter().for_each(|&j| discrete.add_whole(j, [low[j as usize], high[j as usize]]));
        discrete
    }

    /// Both.
    #[inline(always)]
    pub fn enclosure(&self, data: &Dataset, sample: u32, eps: f64) -> Enclosure {
        Enclosure { outer: self.around(data, sample, eps), inner: self.inner(data, sample, eps) }
    }

    /// The norm of the region's ball, unless that is its box.
    pub fn order(&self) -> Option<Order> {
        match self.norm {
            Norm::Infinity => None,
            Norm::Two | Norm::Cosine => Some(Order::Two),
            Norm::One => Some(Order::One),
        }
    }

    /// The ball's radius in a feature whose scale is 1, rounded outward or inward.
    pub fn radius<const OUTWARD: bool>(&self, data: &Dataset, sample: u32, eps: f64) -> f64 {
        if self.norm != Norm::Cosine {
            return eps;
        }
        // A shorter point at the same distance is at a wider angle.
        let [least, most] = lengths::<true>(data, sample);
        let length = if OUTWARD { most } else { least };
        multiply::<OUTWARD>(length, (2.0 * eps.min(f64::MAX / 2.0)).sqrt())
    }

    fn ball<const OUTWARD: bool>(&self, data: &Dataset, sample: u32, eps: f64) -> Option<Ball> {
        let (order, radius) = (self.order()?, self.radius::<OUTWARD>(data, sample, eps));
        let centre = data.point(sample);
        let mut radii: Vec<f64> = match &self.scale {
            None => vec![radius; centre.len()],
            Some(scale) => scale.iter().map(|&s| multiply::<OUTWARD>(radius, s)).collect(),
        };
        radii.iter_mut().zip(&centre).filter(|(_, x)| **x == MISSING).for_each(|(r, _)| *r = 0.0);
        let sphere = || Sphere::around(&centre, lengths::<OUTWARD>(data, sample));
        Some(Ball { order, sphere: (self.norm == Norm::Cosine).then(sphere), centre, radii })
    }

    // Inlined so that a caller can compile it for wider SIMD instructions.
    #[inline(always)]
    fn rounded<const OUTWARD: bool>(&self, data: &Dataset, sample: u32, eps: f64) -> Bounds {
        let (mut bounds, eps) =
            (self.base(data, sample), self.radius::<OUTWARD>(data, sample, eps));
        let widen = |(low, high): (&mut f64, &mut f64), radius: f64| {
            (*low, *high) = widen::<OUTWARD>(*low, *high, radius);
        };
        let ends = bounds.low.iter_mut().zip(&mut bounds.high);
        match &self.scale {
            None => {
                for ends in ends {
                    widen(ends, eps)
                }
            }
            Some(scale) => {
                ends.zip(scale).for_each(|(e, &s)| widen(e, multiply::<OUTWARD>(eps, s)))
            }
        }
        if let Some(domain) = &self.domain {
            domain.clamp(&mut bounds.low);
            domain.clamp(&mut bounds.high);
        }
        if let Some(rules) = &self.fields {
            self.apply_rules::<OUTWARD>(rules, (&data.point(sample), eps), &mut bounds);
        }
        let row = data.points().row(sample as usize);
        if row.values.contains(&MISSING) {
            for (feature, _) in row.iter().filter(|entry| entry.1 == MISSING) {
                (bounds.low[feature], bounds.high[feature]) = (MISSING, MISSING);
            }
        }
        bounds
    }

    /// Sets the intervals of the features that have a rule.
    fn apply_rules<const OUTWARD: bool>(
        &self,
        FieldRules { shares, integers, choices }: &FieldRules,
        (point, eps): (&[f64], f64),
        Bounds { low, high }: &mut Bounds,
    ) {
        for &feature in shares.iter().chain(integers) {
            let [is_share, is_whole] =
                [shares, integers].map(|l| l.binary_search(&feature).is_ok());
            let (j, value) = (feature as usize, point[feature as usize]);
            let times = if OUTWARD || is_whole { multiply::<true> } else { multiply::<false> };
            let radius = times(eps, self.scale.as_ref().map_or(1.0, |scale| scale[j]));
            let radius = if is_share { times(radius, value.abs()) } else { radius };
            let radius = if is_whole { whole_radius(radius) } else { radius };
            let (least, most) = self.cut_to_domain(j, widen::<OUTWARD>(value, value, radius));
            (low[j], high[j]) = if is_whole { (least.ceil(), most.floor()) } else { (least, most) };
        }
        for choice in choices {
            let j = choice.feature as usize;
            let ends = choice.values.first().into_iter().chain(choice.values.last());
            (low[j], high[j]) = ends.fold((point[j], point[j]), |(l, h), &x| (l.min(x), h.max(x)));
        }
    }

    #[inline]
    fn cut_to_domain(&self, feature: usize, (low, high): (f64, f64)) -> (f64, f64) {
        let Some(domain) = &self.domain else { return (low, high) };
        let clamp = |end: f64| end.max(domain.low[feature]).min(domain.high[feature]);
        (clamp(low), clamp(high))
    }
}

/// The least and the most length of a point in the sample's cosine region.
fn lengths<const OUTWARD: bool>(data: &Dataset, sample: u32) -> [f64; 2] {
    let values = data.points().row(sample as usize).values;
    let (length, slack) = (Order::Two.norm(values.iter().copied()), norm_slack(values.len()));
    let tolerance = LENGTH_TOLERANCE + if OUTWARD { slack } else { -slack };
    // A subnormal length is not accurate relative to itself.
    let floor = if OUTWARD && length > 0.0 { f64::MIN_POSITIVE } else { 0.0 };
    [(length * (1.0 - tolerance) - floor).max(0.0), length * (1.0 + tolerance) + floor]
}

#[inline(always)]
fn widen<const OUTWARD: bool>(low: f64, high: f64, radius: f64) -> (f64, f64) {
    (-add::<OUTWARD>(-low, radius), add::<OUTWARD>(high, radius))
}

/// `a + b` for `b ≥ 0`, rounded up or down, by Knuth's two-sum.
#[inline(always)]
fn add<const UP: bool>(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let missing = (a - (sum - b_part)) + (b - b_part);
    // After an overflow `missing` is NaN, and the sum steps in the safe direction.
    let is_safe = if UP { missing <= 0.0 } else { missing >= 0.0 };
    // An inexact sum is not zero, so its neighbour is one step away in the bit pattern.
    let step = if (sum > 0.0) == UP { 1 } else { -1 };
    let stays = is_safe || (UP && sum == f64::INFINITY);
    f64::from_bits(sum.to_bits().wrapping_add_signed(if stays { 0 } else { step }))
}

/// `a × b` for non-negative factors, rounded up or down.
fn multiply<const UP: bool>(a: f64, b: f64) -> f64 {
    // A frozen feature stays so even where the other factor has overflowed.
    let product = if a == 0.0 || b == 0.0 { 0.0 } else { a * b };
    let missing = a.mul_add(b, -product);
    // Near underflow the FMA cannot show that the product is exact.
    let known = a == 0.0 || b == 0.0 || product > TINY;
    match UP {
        true if !known || missing > 0.0 => product.next_up(),
        false if !known || missing < 0.0 => product.next_down().max(0.0),
        _ => product,
    }
}
