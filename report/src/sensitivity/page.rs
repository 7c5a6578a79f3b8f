//! `sensitivity.html`.

use serde::Serialize;

use super::summary::{SampleSummary, Summary};
use crate::Error;
use crate::html::{Axis, Chart, Colour, Mark, Template, render_page};
use crate::tally::{percent, spread};

const TEMPLATES: [Template; 1] =
    [("sensitivity.html", include_str!("../../templates/sensitivity.html"))];
/// The most steps in the curve.
const STEPS: usize = 200;

#[derive(Serialize)]
struct StudyView<'a> {
    study: &'a Summary,
    fragile: Vec<&'a SampleSummary>,
    curve: Option<String>,
    refinement: Option<f64>,
    costs: String,
    unit: String,
    mixes_units: bool,
}

impl Summary {
    pub(super) fn page(&self) -> Result<String, Error> {
        let curve = self.curve().map(Chart::svg).transpose()?;
        render_page(
            &TEMPLATES,
            StudyView {
                study: self,
                fragile: self.most_fragile(),
                curve,
                refinement: self.large_refinement(),
                costs: self.cost_line(),
                unit: self.noise_unit.iter().map(|unit| format!(" {unit}")).collect(),
                mixes_units: self.mixes_units,
            },
        )
    }

    /// The share of the predictions that could flip, against the noise.
    fn curve(&self) -> Option<Chart> {
        let flips = self.predictions.iter().filter_map(|it| it.flip_noise);
        let mut flips: Vec<f64> = flips.filter(|&noise| noise <= self.noise * 1e6).collect();
        flips.sort_by(f64::total_cmp);
        let drawable = |noise: f64| noise.max(self.noise * 1e-6);
        let (low, high) = (drawable(*flips.first()?), drawable(*flips.last()?));
        let (low, high) = (low.min(self.noise) / 4.0, high.max(self.noise) * 4.0);
        let height = |count: usize| percent(count as u64, self.samples as u64);
        let mut points = vec![(low, 0.0)];
        for at in spread(flips.len(), STEPS) {
            let before = points[points.len() - 1].1;
            points.extend([before, height(at + 1)].map(|share| (drawable(flips[at]), share)));
        }
        points.push((high, height(flips.len())));
        (low.is_normal() && high.is_normal()).then(|| Chart {
            size: Chart::LARGE,
            x: Axis::logarithmic("Noise in the training rows", low..high, 6),
            y: Axis::linear("Predictions that could flip", 0.0..100.0, 6, "%"),
            marks: vec![
                Mark::Line(Colour::GOOD, points),
                Mark::Dots(Colour::BAD, vec![(self.noise, height(self.may_flip))]),
            ],
        })
    }
}
