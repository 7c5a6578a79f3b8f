//! The format of a certificate: a version byte, and then [`Step`]s. It holds a solver's choices, and
//! nothing that a checker has to believe. `docs/certificate-format.md` says what each step means.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// The first byte of a certificate that is not empty.
pub const VERSION: u8 = 1;
/// The largest certificate.
pub const MAX_BYTES: usize = 64 << 20;

/// One node of a proof. A claim's tree follows it in preorder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Step {
    /// The `conditions` never all fail at one point of the region at `eps`.
    Claim { eps: f64, conditions: Vec<Condition> },
    /// The rest of this branch is about the sum of the conditions with these weights.
    Combine(Vec<f64>),
    /// The parts below and above `at` in one feature follow.
    Split { feature: u32, at: f64 },
    /// The sum falls toward the lower (−1) or upper (1) face of some features, and the rest of this
    /// branch is about those faces. Lines at `point` give the floor that this needs.
    Monotone { view: View, point: Numbers, faces: Vec<i8> },
    /// This part of the box misses the ball or the sphere.
    Empty,
    /// Lines at the centre are enough.
    Screen,
    /// Each kernel's own range is enough.
    Intervals,
    /// Lines with the slopes of the terms' convex envelopes at `point`.
    Lines { view: View, point: Numbers },
    /// Parabolas that touch at `point`, with products bounded by squares that have these `weights`.
    Diagonal { view: View, point: Numbers, weights: Numbers },
    /// Parabolas that touch at `point`, at the vertices of an L1 ball or at `pairs` of them.
    Vertices { view: View, point: Numbers, pairs: bool },
    /// `count` rounds follow. They are factorised in the space of the features, or `in_terms`.
    Rounds { view: View, count: u8, in_terms: bool, cubic: Option<Cubic> },
    /// One of those. If it falls short, it narrows the terms' intervals for the next.
    Round(Round),
    /// For a mean of models: a floor on each one's score is enough on this part.
    Members(Vec<Member>),
}

/// One model of a mean, on one part of the region.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Whether the floor is on its negated score.
    pub is_upper: bool,
    /// The floor.
    pub floor: f64,
    /// A whole certificate for that, whose claims are about the part.
    pub certificate: Vec<u8>,
}

/// Something that has to be positive.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant documents its fields")]
pub enum Condition {
    /// The score of a pair of classes, signed to be high where `class` beats `rival`.
    Pair { class: u16, rival: u16 },
    /// The sum of the scores of `class`, less that of `rival`.
    Sums { class: u16, rival: u16 },
    /// A regressor's score, negated if it `is_upper`, less `threshold`.
    Score { is_upper: bool, threshold: f64 },
}

/// How a bound sees its part of the region.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct View {
    /// Which set, and from where.
    pub shape: Shape,
    /// Whether a polynomial kernel is divided by its common factor.
    pub divides: bool,
}

/// The set that a bound is about, and the centre of its coordinates.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// The box alone, from its middle.
    Box,
    /// The box with its ball or its groups, from their centre.
    Whole,
    /// The box with its ball, from the middle of the box.
    Middle,
}

/// The choices in one second-order or third-order bound.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// The unit of `contacts`.
    pub unit: f64,
    /// Where each term's parabola touches it, measured from the term's argument at the centre.
    pub contacts: Vec<i16>,
    /// The multiplier of each yⱼ².
    pub squares: Numbers,
    /// The multiplier of each yⱼ.
    pub slopes: Numbers,
    /// τ, if the round takes the cubic parts out.
    pub tau: Option<f64>,
}

/// The cubic parts that are bounded together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cubic {
    /// Where they are taken.
    pub point: Numbers,
    /// Each feature's weight in Cauchy–Schwarz.
    pub weights: Numbers,
    /// The terms that have one, ascending.
    pub terms: Vec<u32>,
}

/// A number for each feature. Most lists repeat a few values, so each value is stored once.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Numbers {
    /// The values other than zero.
    pub values: Vec<f64>,
    /// Each feature's place in `values`, counted from 1. A zero, or none, means zero.
    pub picks: Vec<u32>,
}

impl Numbers {
    /// The list with these numbers for some ascending features, and zero for the rest.
    pub fn new(entries: impl Iterator<Item = (usize, f64)>) -> Self {
        let (Self { mut values, mut picks }, mut places) = (Self::default(), HashMap::new());
        for (feature, value) in entries.filter(|entry| entry.1 != 0.0) {
            picks.resize(feature, 0);
            picks.push(*places.entry(value.to_bits()).or_insert_with(|| {
                values.push(value);
                values.len() as u32
            }));
        }
        Self { values, picks }
    }

    /// One feature's number.
    pub fn get(&self, feature: usize) -> f64 {
        let place = self.picks.get(feature).and_then(|pick| pick.checked_sub(1));
        place.and_then(|place| self.values.get(place as usize).copied()).unwrap_or(0.0)
    }
}

impl Step {
    /// Appends the step's bytes.
    pub fn write(&self, bytes: &mut Vec<u8>) {
        postcard::to_io(self, bytes).expect("plain data always serialises");
    }
}

/// The steps of a certificate, decoded one at a time. A damaged one comes as None, and is the last.
/// There are no steps to give if the version is another.
pub fn read(certificate: &[u8]) -> Option<impl Iterator<Item = Option<Step>>> {
    let mut rest = certificate.strip_prefix(&[VERSION])?;
    Some(std::iter::from_fn(move || {
        let bytes = Some(std::mem::take(&mut rest)).filter(|bytes| !bytes.is_empty())?;
        let found = postcard::take_from_bytes(bytes).ok();
        Some(found.map(|(step, after)| {
            rest = after;
            step
        }))
    }))
}
