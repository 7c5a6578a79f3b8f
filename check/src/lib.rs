//! Confirms one claim about one sample at a time, with none of the solver's code.
//!
//! It takes the plain data of a model, a data set and a region, and works out everything else itself:
//! the region's image under the pipeline, the runtime's rounding, and each bound. A certificate only
//! makes choices, so a wrong one can fail a true claim, but cannot pass a false one.
//!
//! | Modules | Own |
//! |---|---|
//! | `real` | Midpoint-radius arithmetic |
//! | `region`, `pipeline`, `ball`, `domain`, `frame` | A region, its image, its parts, and their coordinates |
//! | `model`, `projection`, `votes` | Scores, labels and the runtime's rounding |
//! | `mean` | A mean of several models' probabilities |
//! | `objective`, `form`, `slopes`, `term` | A sum of scores as terms of one variable each |
//! | `separable`, `quadratic`, `cubic` | The bounds |
//! | `proof` | The steps of a certificate, and the limits on its cost |

mod ball;
mod cubic;
mod domain;
mod form;
mod frame;
mod mean;
mod model;
mod objective;
mod pipeline;
mod projection;
mod proof;
mod quadratic;
mod real;
mod region;
mod separable;
mod slopes;
mod term;
mod votes;

pub use svmcert_certificate::MAX_BYTES as MAX_CERTIFICATE_BYTES;
use svmcert_certificate::{Condition, Step};
use svmcert_common::{Amount, Dataset, End, Model, OutputRange, Property, Region, Rule};

use crate::proof::Reader;
use crate::real::{Ends, bisect, real};

/// A reported output is an evaluation of its own, and may be off by this share of its terms' sizes.
const REPORTED_SHARE: f64 = 1e-11;
const OUTSIDE: &str = "the point is not in the region";
const OTHER_KIND: &str = "the claim is of another kind than the model and the property";

/// Why a claim is not confirmed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure(&'static str);

impl Failure {
    /// Whether the claim is past one of the checker's limits, so that it may well be true.
    pub fn is_unsupported(&self) -> bool {
        self.0.ends_with("than the checker allows")
    }
}

impl From<&'static str> for Failure {
    fn from(message: &'static str) -> Self {
        Self(message)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Failure {}

fn ensure(holds: bool, otherwise: &'static str) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure(otherwise)) }
}

/// What a claim is about: one sample's region at one radius.
#[derive(Debug, Clone, Copy)]
pub struct Task<'a> {
    /// The samples.
    pub data: &'a Dataset,
    /// The shape of their regions.
    pub region: &'a Region,
    /// What is asked about the region.
    pub property: Property,
    /// The sample's row.
    pub sample: u32,
    /// The radius.
    pub eps: f64,
}

impl Task<'_> {
    /// Whether the sample is in its own region, as it need not be in an explicit box.
    pub fn holds_sample(self) -> bool {
        region::Region::holds(self, &self.data.point(self.sample))
    }
}

/// What a run says that the model gives a sample.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prediction {
    /// A position in the model's classes.
    Class(usize),
    /// A regressor's output.
    Output(f64),
}

/// A model prepared for checking.
#[derive(Debug)]
pub struct Checker {
    model: Option<model::Model>,
    mean: Option<mean::Mean>,
    features: usize,
}

/// The outputs that keep a property. Its limits follow from a number that is only enclosed.
struct Band {
    /// Every output strictly between these keeps it.
    inner: Ends,
    /// No output beyond these does.
    outer: Ends,
}

impl Band {
    /// The outputs within an amount of some number between the ends.
    fn around(amount: Amount, [low, high]: Ends) -> Self {
        let [least, most] = [low.max(-high).max(0.0), high.max(-low)].map(|size| match amount {
            Amount::Absolute(distance) => real(distance),
            Amount::Percent(percent) => real(percent) / 100.0 * size,
        });
        let inner = [(real(high) - least).high(), (real(low) + least).low()];
        Self { inner, outer: [(real(low) - most).low(), (real(high) + most).high()] }
    }

    /// The outputs that are near a sample's target.
    fn of_target(Task { data, property, sample, .. }: Task<'_>) -> Result<Self, Failure> {
        let target =
            data.label_names()[data.label(sample)].parse().ok().filter(|y: &f64| y.is_finite());
        let (Property::Within(amount), Some(target)) = (property, target) else {
            return Err(Failure("the sample has no target to stay near"));
        };
        Ok(Self::around(amount, [target; 2]))
    }
}

impl Checker {
    /// Prepares `model` for samples with `features` features.
    pub fn new(model: &Model, features: usize) -> Self {
        let mean = mean::Mean::new(model).filter(|_| model.inputs() <= features);
        Self { model: model::Model::new(model, features), mean, features }
    }

    /// Confirms that the model's runtime can give the sample this prediction.
    pub fn prediction(
        &self,
        data: &Dataset,
        sample: u32,
        claimed: Prediction,
    ) -> Result<(), Failure> {
        let holds = match claimed {
            Prediction::Class(class) => self.classes(data, sample, None)?.contains(&class),
            Prediction::Output(value) => {
                may_report(self.model(data, sample, true)?, &data.point(sample), value)
            }
        };
        ensure(holds, "the model gives the sample another prediction")
    }

    /// Confirms `robust`: every point of the region keeps the property.
    pub fn proof(
        &self,
        task: Task<'_>,
        predicted: Prediction,
        certificate: &[u8],
    ) -> Result<(), Failure> {
        if let (Some(mean), Prediction::Class(class)) = (&self.mean, predicted) {
            self.admit(task, false)?;
            return mean.keeps(task, class, certificate);
        }
        let model = self.model_for(task, matches!(predicted, Prediction::Output(_)))?;
        let Prediction::Class(class) = predicted else {
            return stays_in(model, task, &band(model, task)?, certificate);
        };
        ensure(class < model.parts.classes.len(), "the model has no such class")?;
        let (class, rivals) = (class as u16, 0..model.parts.classes.len() as u16);
        let own =
            rivals.filter(|&rival| rival != class).map(|rival| Condition::Pair { class, rival });
        let proved = claims(model, task, [0.0; 2], certificate, own)?;
        ensure(model.keeps(class, &proved), "the certificate leaves another class a way to win")
    }

    /// Confirms that the output stays near the sample's target throughout the region.
    pub fn proof_on_target(&self, task: Task<'_>, certificate: &[u8]) -> Result<(), Failure> {
        stays_in(self.model_for(task, true)?, task, &Band::of_target(task)?, certificate)
    }

    /// Confirms `vulnerable`: the point is in the region, and breaks the property.
    pub fn counterexample(
        &self,
        task: Task<'_>,
        predicted: Prediction,
        point: &[f64],
    ) -> Result<(), Failure> {
        let Prediction::Class(class) = predicted else {
            let model = self.model_for(task, true)?;
            return leaves(model, task, &band(model, task)?, point);
        };
        self.admit(task, false)?;
        ensure(region::Region::holds(task, point), OUTSIDE)?;
        let classes = |point| self.classes(task.data, task.sample, point);
        let (own, there) = (classes(None)?, classes(Some(point))?);
        let is_changed = there.iter().all(|other| *other != class && !own.contains(other));
        ensure(is_changed, "the point may get the sample's label")
    }

    /// Confirms that the point is in the region, and that its output is not near the sample's target.
    pub fn counterexample_on_target(&self, task: Task<'_>, point: &[f64]) -> Result<(), Failure> {
        leaves(self.model_for(task, true)?, task, &Band::of_target(task)?, point)
    }

    /// Confirms a range's proved ends and its attained points.
    pub fn range(
        &self,
        task: Task<'_>,
        range: &OutputRange,
        certificate: &[u8],
    ) -> Result<(), Failure> {
        let model = self.model_for(task, true)?;
        for attained in range.attained.iter().flatten() {
            let point = attained.point.to_dense();
            ensure(region::Region::holds(task, &point), OUTSIDE)?;
            ensure(
                may_report(model, &point, attained.value),
                "an attained point has another output",
            )?;
        }
        stays_between(model, task, range.proved, certificate)
    }

    fn model(
        &self,
        data: &Dataset,
        sample: u32,
        is_regressor: bool,
    ) -> Result<&model::Model, Failure> {
        let model = self
            .model
            .as_ref()
            .ok_or("the model is of another kind or size than the checker allows")?;
        self.has_row(data, sample)?;
        ensure(is_regressor == (model.parts.rule == Rule::Regression), OTHER_KIND).map(|()| model)
    }

    fn has_row(&self, data: &Dataset, sample: u32) -> Result<(), Failure> {
        let is_row = data.features() == self.features && (sample as usize) < data.points().len();
        ensure(is_row, "the data has no such sample")
    }

    /// The classes that the runtime may give a sample, or another point in its place.
    fn classes(
        &self,
        data: &Dataset,
        sample: u32,
        other: Option<&[f64]>,
    ) -> Result<Vec<usize>, Failure> {
        self.has_row(data, sample)?;
        let point = &other.map_or_else(|| data.point(sample), <[f64]>::to_vec);
        match &self.mean {
            Some(mean) => Ok(mean.classes(point)),
            None => Ok(self.model(data, sample, false)?.classes(point)),
        }
    }

    /// Checks that a task is well formed, and about an output or else a label.
    fn admit(&self, task: Task<'_>, is_regressor: bool) -> Result<(), Failure> {
        ensure(task.eps >= 0.0 && task.eps.is_finite(), "the radius is negative or not finite")?;
        ensure(is_regressor != (task.property == Property::Label), OTHER_KIND)?;
        self.has_row(task.data, task.sample)
    }

    fn model_for(&self, task: Task<'_>, is_regressor: bool) -> Result<&model::Model, Failure> {
        self.admit(task, is_regressor)?;
        self.model(task.data, task.sample, is_regressor)
    }
}

/// The outputs that the runtime can give a point, with the score off by `share` of its terms' sizes too.
fn outputs(model: &model::Model, point: &[f64], share: f64) -> Ends {
    let (score, size) = model.scores(point)[0];
    let score = score.widen(share * size);
    [model.output(End::Lower, score.low()), model.output(End::Upper, score.high())]
}

fn may_report(model: &model::Model, point: &[f64], value: f64) -> bool {
    let [low, high] = outputs(model, point, REPORTED_SHARE);
    (low..=high).contains(&value) || (value.is_nan() && !(high - low).is_finite())
}

/// The outputs that keep a task's property.
fn band(model: &model::Model, task: Task<'_>) -> Result<Band, Failure> {
    let [low, high] = outputs(model, &task.data.point(task.sample), 0.0);
    let limits = match task.property {
        Property::Within(amount) => return Ok(Band::around(amount, [low, high])),
        Property::Threshold(limit) if low > limit => [limit, f64::INFINITY],
        Property::Threshold(limit) if high < limit => [f64::NEG_INFINITY, limit],
        Property::Threshold(_) => return Err(Failure("rounding decides the sample's own side")),
        Property::Label | Property::Range(_) => return Err(Failure(OTHER_KIND)),
    };
    Ok(Band { inner: limits, outer: limits })
}

fn leaves(model: &model::Model, task: Task<'_>, band: &Band, point: &[f64]) -> Result<(), Failure> {
    ensure(region::Region::holds(task, point), OUTSIDE)?;
    let [low, high] = outputs(model, point, 0.0);
    ensure(
        high < band.outer[0] || low > band.outer[1],
        "the point's output may be within its limits",
    )
}

fn stays_in(
    model: &model::Model,
    task: Task<'_>,
    band: &Band,
    certificate: &[u8],
) -> Result<(), Failure> {
    let inward = |side: f64, end: f64| {
        if side * end == f64::NEG_INFINITY { end } else { real::toward(side, end) }
    };
    stays_between(
        model,
        task,
        [inward(1.0, band.inner[0]), inward(-1.0, band.inner[1])],
        certificate,
    )
}

/// Confirms that every output in the region lies between the ends, or at one of them.
fn stays_between(
    model: &model::Model,
    task: Task<'_>,
    ends: Ends,
    certificate: &[u8],
) -> Result<(), Failure> {
    let sides = [(End::Lower, 1.0, ends[0]), (End::Upper, -1.0, ends[1])];
    let limits = sides.map(|(end, sign, limit)| {
        bisect([f64::MIN, f64::MAX], |score| sign * model.output(end, sign * score) >= sign * limit)
            [1]
    });
    let mut needed = (0..2).filter(|&at| sides[at].1 * ends[at] != f64::NEG_INFINITY);
    let own =
        needed.clone().map(|at| Condition::Score { is_upper: at == 1, threshold: limits[at] });
    let proved = claims(model, task, limits, certificate, own)?;
    let is_proved = |at: usize| proves_side(&proved, at == 1);
    ensure(needed.all(is_proved), "the certificate leaves a limit on the output open")
}

/// Whether one of the claims is about that end of a score alone.
fn proves_side(claims: &[Vec<Condition>], upper: bool) -> bool {
    claims
        .iter()
        .any(|set| matches!(set[..], [Condition::Score { is_upper, .. }] if is_upper == upper))
}

fn steps_of(certificate: &[u8]) -> Result<impl Iterator<Item = Option<Step>>, Failure> {
    let is_small = certificate.len() <= MAX_CERTIFICATE_BYTES;
    ensure(is_small, "the certificate is larger than the checker allows")?;
    Ok(svmcert_certificate::read(certificate).ok_or("the certificate has an unknown version")?)
}

/// The sets of conditions that a certificate proves. An empty one screens each of the `default` ones.
fn claims(
    model: &model::Model,
    task: Task<'_>,
    limits: Ends,
    certificate: &[u8],
    default: impl Iterator<Item = Condition>,
) -> Result<Vec<Vec<Condition>>, Failure> {
    let screen =
        |own| [Step::Claim { eps: task.eps, conditions: vec![own] }, Step::Screen].map(Some);
    let steps: proof::Steps<'_> = match certificate {
        [] => &mut default.flat_map(screen),
        _ => &mut steps_of(certificate)?,
    };
    Reader { model, task, part: None, limits, steps, work: 0.0 }.claims()
}
