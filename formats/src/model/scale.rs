//! The scaling that a LIBSVM or LIBLINEAR model was trained behind.

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Pipeline, Runtime, Step};

use crate::raw_model::RawModel;
use crate::rows::Layout;
use crate::text::{Text, words};
use crate::{Cause, Error, IndexBase, number};

/// svm-scale prints its output with `%g`.
const PRINTED_DIGITS: u8 = 6;

#[derive(Debug, Clone)]
pub(crate) enum Scaler {
    /// svm-scale's target interval, and the index, minimum and maximum of each feature that it keeps.
    /// With `-y`, also the targets' new interval and their old one.
    Ranges { target: [f64; 2], features: Vec<(usize, [f64; 2])>, y: Option<[[f64; 2]; 2]> },
    /// e1071's centre and standard deviation of each feature. There are none for `scale = FALSE`.
    Moments(Vec<[f64; 2]>),
}

impl Scaler {
    pub fn read(text: &mut Text<'_>) -> Result<Self, Error> {
        let has_y = take_word(text, b"y")?;
        let y = if has_y { Some([required_pair(text)?, required_pair(text)?]) } else { None };
        let scale = if take_word(text, b"x")? {
            read_ranges(text, y)?
        } else {
            let mut moments = Vec::new();
            while let Some(pair) =
                numbers(text, "`x` from svm-scale, or a centre and a scale from e1071")?
            {
                moments.push(pair);
                Cause::limit("features", moments.len(), MAX_FEATURES)?;
            }
            Self::Moments(moments)
        };
        text.check_terminated()?;
        Ok(scale)
    }

    /// Reads e1071's file of the targets' centre and standard deviation.
    pub fn read_targets(text: &mut Text<'_>) -> Result<[f64; 2], Error> {
        match Self::read(text)? {
            Self::Moments(moments) if moments.len() == 1 => Ok(moments[0]),
            _ => Err(Cause::Unsupported(
                "a --target-scale that is not one centre and one scale from e1071",
            )
            .into()),
        }
    }

    /// Whether e1071 scaled the features, and so a regressor's targets too.
    pub fn has_moments(&self) -> bool {
        matches!(self, Self::Moments(moments) if !moments.is_empty())
    }

    /// Puts the scaling in front of a model, and undoes that of a regressor's targets. e1071 keeps
    /// the latter apart, in `targets`.
    pub fn apply(&self, model: &mut RawModel, targets: Option<[f64; 2]>) -> Result<(), Cause> {
        if !matches!(model.layout, Layout::Indexed(_)) {
            return Err(Cause::Unsupported(
                "--scale for a model that is not LIBSVM's or LIBLINEAR's",
            ));
        }
        if model.vectors.zero_line.is_some() {
            return Err(Cause::Unsupported("--scale for a model that uses index 0"));
        }
        let (largest, line) = model.vectors.largest.unwrap_or((0, 1));
        model.layout = Layout::Indexed(Some(IndexBase::One));
        match self {
            Self::Ranges { features, y, .. } => {
                if let Some([[lower, upper], [min, max]]) = y.filter(|_| model.is_regressor()) {
                    model.parts.output = vec![
                        Step::Add(vec![-lower]),
                        Step::Multiply(vec![max - min]),
                        Step::Divide(vec![upper - lower]),
                        Step::Add(vec![min]),
                    ];
                }
                let is_kept = |index| features.binary_search_by_key(&index, |f| f.0).is_ok();
                if let Some(&index) = model.vectors.columns().find(|&&i| !is_kept(i as usize)) {
                    return Err(Cause::NotScaled(index as usize));
                }
                let last = features.last().map_or(0, |last| last.0);
                model.vectors.largest = Some((last.max(largest), line));
            }
            Self::Moments(moments) => {
                // R predicts with vectors that its file rounds, so no tie can be repeated.
                model.parts.runtime = Runtime::Double;
                if model.is_regressor() {
                    model.parts.runtime = Runtime::DoubleWithLongerVectors;
                }
                if moments.is_empty() {
                    return Ok(());
                }
                if model.is_regressor() {
                    let [centre, scale] = targets.ok_or(Cause::TargetScale)?;
                    model.parts.output = vec![Step::Multiply(vec![scale]), Step::Add(vec![centre])];
                }
                if moments.len() != largest {
                    return Err(Cause::ScaleRows { found: moments.len(), expected: largest });
                }
                model.vectors.rebase(IndexBase::One);
                (model.layout, model.vectors.largest) = (Layout::Dense(largest), None);
            }
        }
        model.parts.pipeline = self.pipeline(largest);
        Ok(())
    }

    /// The scaling, if there is any. svm-scale's covers at least `width` features.
    pub fn pipeline(&self, width: usize) -> Option<Pipeline> {
        let (width, steps) = match self {
            Self::Ranges { target, features, .. } => {
                let width = features.last().map_or(0, |last| last.0).max(width);
                (width, range_steps(*target, features, width))
            }
            Self::Moments(moments) if moments.is_empty() => return None,
            Self::Moments(moments) => {
                let (centres, scales) =
                    moments.iter().map(|[centre, scale]| (-centre, scale)).unzip();
                (moments.len(), vec![Step::Add(centres), Step::Divide(scales)])
            }
        };
        Some(Pipeline {
            lookups: Vec::new(),
            columns: (0..width as u32).collect(),
            steps,
            projection: None,
        })
    }
}

/// svm-scale's `lower + (upper − lower) × (x − min) / (max − min)`. A feature that is left out is 0.
fn range_steps(
    [lower, upper]: [f64; 2],
    features: &[(usize, [f64; 2])],
    width: usize,
) -> Vec<Step> {
    let operands = |left_out: f64, kept: &dyn Fn([f64; 2]) -> f64| {
        let mut list = vec![left_out; width];
        features.iter().for_each(|&(index, range)| list[index - 1] = kept(range));
        list
    };
    vec![
        Step::Add(operands(0.0, &|[min, _]| -min)),
        Step::Multiply(operands(0.0, &|_| upper - lower)),
        Step::Divide(operands(1.0, &|[min, max]| max - min)),
        Step::Add(operands(0.0, &|_| lower)),
        Step::RoundToDigits(PRINTED_DIGITS),
    ]
}

fn read_ranges(text: &mut Text<'_>, y: Option<[[f64; 2]; 2]>) -> Result<Scaler, Error> {
    let target @ [lower, upper] = required_pair(text)?;
    let printed = |x: f64| format!("{:.*e}", usize::from(PRINTED_DIGITS) - 1, x + 0.0);
    let (mut features, mut before) = (Vec::new(), 0);
    while let Some([index, min, max]) = numbers(text, "an index, a minimum and a maximum")? {
        if index.fract() != 0.0 || index <= before as f64 {
            return Err(text.error_here(Cause::expected(
                "indices that ascend from 1",
                index.to_string().as_bytes(),
            )));
        }
        before = Cause::limit("features", index as usize, MAX_FEATURES)
            .map_err(|c| text.error_here(c))?;
        if min == max {
            continue;
        }
        // svm-scale gives the maximum itself `upper`, in place of its formula's value.
        if printed(lower + (upper - lower) * (max - min) / (max - min)) != printed(upper) {
            return Err(text.error_here(Cause::Unsupported(
                "a range whose maximum does not scale to the upper limit",
            )));
        }
        features.push((before, [min, max]));
    }
    Ok(Scaler::Ranges { target, features, y })
}

/// Takes the next line if it is just this word.
fn take_word(text: &mut Text<'_>, word: &[u8]) -> Result<bool, Error> {
    let is_next = text.peek(1)?.first().is_some_and(|(_, line)| line.trim_ascii() == word);
    Ok(is_next && text.next_line()?.is_some())
}

fn required_pair(text: &mut Text<'_>) -> Result<[f64; 2], Error> {
    let expected = "a lower and an upper limit";
    numbers(text, expected)?.ok_or_else(|| text.error_here(Cause::expected(expected, b"")))
}

/// The next line's numbers, unless the file has ended.
fn numbers<const N: usize>(
    text: &mut Text<'_>,
    expected: &'static str,
) -> Result<Option<[f64; N]>, Error> {
    let Some((at, line)) = text.next_line()? else { return Ok(None) };
    let parsed: Result<Vec<f64>, _> = words(&line).take(N + 1).map(number::finite).collect();
    let numbers = parsed.ok().and_then(|numbers| numbers.try_into().ok());
    numbers.map(Some).ok_or_else(|| Cause::expected(expected, &line).at(at))
}
