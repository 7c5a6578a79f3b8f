//! The robustness curve: the share that is proved, the share that is not refuted, and the band.

use serde::Serialize;

use super::counts::Counts;
use crate::html::{Axis, Chart, Colour, Mark};
use crate::tally::spread;
use crate::{ClassifierSummary, Error};

/// Up to this many radii are marked with dots.
const MAX_DOTS: usize = 25;
/// The small curves of all pairs on the page, and again of the classifiers that have no section.
pub(super) const MAX_THUMBNAILS: usize = 48;

/// A curve as SVG.
#[derive(Debug, Serialize)]
pub(super) struct Drawing {
    svg: String,
    /// Whether its two lines ever part.
    has_band: bool,
}

/// One of many small curves.
#[derive(Debug, Serialize)]
pub(super) struct Thumbnail {
    name: String,
    svg: String,
}

impl Thumbnail {
    /// None if there is only one radius.
    pub fn new(name: String, classifiers: &[ClassifierSummary]) -> Result<Option<Self>, Error> {
        Ok(draw(classifiers, Chart::SMALL)?.map(|Drawing { svg, .. }| Self { name, svg }))
    }
}

/// The classifiers' pooled curve. One radius makes no curve.
pub(super) fn draw(
    classifiers: &[ClassifierSummary],
    size: (u32, u32),
) -> Result<Option<Drawing>, Error> {
    // Both lines only fall, so a point for every few pixels misses nothing.
    let positions = spread(classifiers[0].rows.len(), size.0 as usize / 4);
    let counts: Vec<_> = positions.map(|position| Counts::at(classifiers, position)).collect();
    let [first, .., last] = &counts[..] else { return Ok(None) };
    let proved: Vec<_> = counts.iter().map(|counts| (counts.eps, counts.proved)).collect();
    let at_most: Vec<_> = counts.iter().map(|counts| (counts.eps, counts.at_most)).collect();

    let is_large = size == Chart::LARGE;
    let (title, ticks) = if is_large { ("radius ε", 6) } else { ("", 4) };
    let middle = counts[(counts.len() - 1) / 2].eps;
    let x = if first.eps > 0.0 && last.eps >= 100.0 * first.eps && last.eps >= 10.0 * middle {
        Axis::logarithmic(title, first.eps..last.eps, ticks)
    } else {
        Axis::linear(title, 0.0..last.eps, ticks, "")
    };
    let y = Axis::linear("", 0.0..100.0, ticks, "%");

    let has_band = proved != at_most;
    let mut marks = vec![Mark::Band(Colour::OPEN, proved.clone(), at_most.clone())];
    for (colour, points) in [(Colour::BAD, at_most), (Colour::GOOD, proved)] {
        if is_large && points.len() <= MAX_DOTS {
            marks.push(Mark::Dots(colour, points.clone()));
        }
        marks.push(Mark::Line(colour, points));
    }
    Ok(Some(Drawing { svg: Chart { size, x, y, marks }.svg()?, has_band }))
}
