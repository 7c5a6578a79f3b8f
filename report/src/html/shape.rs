//! Whether samples are images, and of what shape.
//!
//! An array's axes say so. A flat table needs evidence: in an image a pixel resembles both the one
//! beside it and the one below, and the latter much more than the one half a row away. A table's
//! columns have no such pattern, and a smooth signal's likeness only falls with distance.

use svmcert_common::Dataset;

use crate::tally::spread;

/// Anything narrower is a small table.
const MIN_SIDE: usize = 6;
/// About how many values the evidence is drawn from.
const EVIDENCE: usize = 100_000;
/// Wider data is not searched for a shape.
const MAX_FEATURES: usize = 1 << 20;

/// How an image's pixels are laid out in a sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct ImageShape {
    pub width: usize,
    pub height: usize,
    /// 1 or 3.
    pub channels: usize,
    /// Whether each channel is a whole plane, and not a part of each pixel.
    is_planar: bool,
}

impl ImageShape {
    /// The samples' shape, if they are images. `axes` are one sample's in its file, or empty.
    pub fn of(data: &Dataset, axes: &[usize]) -> Option<Self> {
        let axes: Vec<usize> = axes.iter().copied().filter(|&axis| axis > 1).collect();
        let length = axes.iter().fold(1_usize, |length, &axis| length.saturating_mul(axis));
        let stated = match axes[..] {
            _ if axes.len() < 2 || length != data.features() => return Self::infer(data),
            [height, width] => Self { width, height, channels: 1, is_planar: true },
            [height, width, 3] => Self { width, height, channels: 3, is_planar: false },
            [3, height, width] => Self { width, height, channels: 3, is_planar: true },
            _ => return None,
        };
        Some(stated).filter(|shape| shape.has_proportions(4))
    }

    /// The feature of one channel of a pixel. Sparse data may end before the last ones.
    pub fn feature(self, row: usize, column: usize, channel: usize) -> usize {
        let pixel = row * self.width + column;
        match self.is_planar {
            true => channel * self.width * self.height + pixel,
            false => pixel * self.channels + channel,
        }
    }

    /// Whether no side is too short, or over `ratio` times the other.
    fn has_proportions(self, ratio: usize) -> bool {
        let (short, long) = (self.width.min(self.height), self.width.max(self.height));
        short >= MIN_SIDE && long <= ratio * short
    }

    fn infer(data: &Dataset) -> Option<Self> {
        let features = Some(data.features()).filter(|count| (1..=MAX_FEATURES).contains(count))?;
        let rows = spread(data.points().len(), EVIDENCE / features);
        let samples: Vec<Vec<f64>> = rows.map(|row| centred(data.point(row as u32))).collect();
        let covariance = |lag: usize| {
            let products = samples.iter().flat_map(|x| x.iter().zip(&x[lag..]).map(|(a, b)| a * b));
            products.sum::<f64>() / (features - lag) as f64
        };
        let variance = covariance(0);
        let evidence = |shape: Self| {
            let likeness = |row, column| covariance(shape.feature(row, column, 0)) / variance;
            let below = likeness(1, 0);
            let is_image = below > 0.3
                && likeness(0, 1) > 0.2
                && below > likeness(0, shape.width / 2) + 0.15
                && below > likeness(1, 2).max(likeness(0, shape.width - 2));
            is_image.then_some((shape, below))
        };
        let fitting = Self::candidates(features).filter_map(evidence);
        fitting.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|best| best.0)
    }

    fn candidates(features: usize) -> impl Iterator<Item = Self> {
        let layouts = [(1, true), (3, true), (3, false)].into_iter();
        let shapes = layouts.flat_map(move |(channels, is_planar)| {
            (MIN_SIDE..=(2 * features).isqrt()).map(move |width| Self {
                width,
                height: features.div_ceil(width * channels),
                channels,
                is_planar,
            })
        });
        shapes.filter(move |shape| {
            // LIBSVM's format drops last pixels that are always zero: MNIST has 780 features there.
            let may_be_cut = shape.channels == 1 && shape.width == shape.height;
            let is_exact = shape.width * shape.height * shape.channels == features;
            (is_exact || may_be_cut) && shape.has_proportions(2)
        })
    }
}

fn centred(mut values: Vec<f64>) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    values
}
