//! A model tied to the rows that it was trained on.

use std::sync::Arc;

use svmcert_common::{Dataset, Expansion, Kernel, Model, Rule};

use crate::costs::{ALPHA_TOLERANCE, CostEvidence};
use crate::matching::{Matches, Unmatched};
use crate::points::FeatureSpace;
use crate::refine::{Dual, outputs, slack};
use crate::scaling::FeatureScaling;
use crate::{Category, Cost, Error, MAX_BYTES, PairSolution, Training, TrainingRow, kernel_inputs};

/// How many rows with a class's largest coefficient are tested for lying inside the margin, which
/// shows that this coefficient is the class's bound.
const TESTED_ROWS: usize = 64;

/// A C-SVC and its training set.
#[derive(Debug)]
pub struct Problem {
    pub(crate) model: Arc<Model>,
    space: Arc<FeatureSpace>,
    pairs: Vec<(usize, usize)>,
    /// Each class's rows, but for those with no weight.
    members: Vec<Vec<u32>>,
    weights: Vec<f64>,
    duplicate_ids: Vec<u32>,
    /// The `(row, coefficient)` terms of each of the model's scores.
    saved: Vec<Vec<(u32, f64)>>,
    costs: Vec<Cost>,
    tolerance: f64,
}

impl Problem {
    /// Finds the support vectors among the rows, and each row's bound. With `only`, just that pair
    /// of classes is studied.
    pub fn new(
        model: Arc<Model>,
        data: &Dataset,
        training: &Training,
        only: Option<(usize, usize)>,
    ) -> Result<Self, Error> {
        check_kind(&model)?;
        let scaling = FeatureScaling::of(&model, training.noise_units.clone())?;
        let (count, classes) = (data.points().len(), model.classes().len());
        training.validate(classes, count)?;
        let weights = training.weights.clone().unwrap_or_else(|| vec![1.0; count]);
        let labels = read_classes(&model, data, &weights)?;
        let mut members = vec![Vec::new(); classes];
        for (row, class) in (0..).zip(&labels) {
            class.iter().for_each(|&class| members[class].push(row));
        }

        let rows = kernel_inputs(&model, data.points())?;
        let matches = Matches::find(model.vectors(), &rows, &weights);
        let assign = |(score, (first, second)): (&Expansion, (usize, usize))| {
            let class = |is_first| if is_first { first } else { second };
            let is_in = |row: u32, is_first| labels[row as usize] == Some(class(is_first));
            matches.assign(score, is_in).map_err(|unmatched| match unmatched {
                Unmatched::Missing { vector } => Error::MissingVector { vector },
                Unmatched::Taken { row } => Error::MissingCopy { row },
                Unmatched::OtherClass { row, is_first } => {
                    Error::OtherLabel { row, class: model.classes()[class(is_first)].clone() }
                }
            })
        };
        let saved = model.scores().iter().zip(model.class_pairs()).map(assign);
        let mut problem = Self {
            saved: saved.collect::<Result<_, _>>()?,
            space: Arc::new(FeatureSpace::new(rows, scaling, model.kernel())),
            pairs: only
                .map_or_else(|| model.class_pairs().collect(), |(a, b)| vec![(a.min(b), a.max(b))]),
            duplicate_ids: matches.duplicate_ids(count),
            costs: Vec::new(),
            tolerance: training.tolerance,
            model,
            members,
            weights,
        };
        problem.costs = training.costs(classes, |class| problem.evidence(class));
        problem.pairs.iter().try_for_each(|&pair| problem.check_memory(&[pair]))?;
        Ok(problem)
    }

    /// The pairs of classes under study, in the model's order.
    pub fn pairs(&self) -> &[(usize, usize)] {
        &self.pairs
    }

    /// Each class's cost.
    pub fn costs(&self) -> &[Cost] {
        &self.costs
    }

    /// Refuses pairs whose solutions are too large to hold at once.
    pub fn check_memory(&self, pairs: &[(usize, usize)]) -> Result<(), Error> {
        let (mut all_free, mut all_support, mut held, mut temporary) = (0, 0, 0, 0);
        for &(first, second) in pairs {
            let terms = &self.saved[self.model.pair_index(first, second)];
            let is_free = |&&(row, beta): &&(u32, f64)| {
                beta.abs()
                    < (1.0 - ALPHA_TOLERANCE)
                        * self.bound(row, if beta > 0.0 { first } else { second })
            };
            let (free, support) = (terms.iter().filter(is_free).count(), terms.len());
            let coupled = if self.model.kernel() == Kernel::Linear { 0 } else { support };
            let dense = (support + free) * self.space.common.len();
            held += free * (free + coupled) + dense;
            temporary = temporary.max(free * free + dense);
            (all_free, all_support) = (all_free + free, all_support + support);
        }
        match (held + temporary) * size_of::<f64>() {
            ..=MAX_BYTES => Ok(()),
            bytes => Err(Error::TooLarge { free: all_free, support: all_support, bytes }),
        }
    }

    /// Checks that the saved solution of one of [`Self::pairs`] is optimal for the rows, and
    /// refines it.
    pub fn solve(&self, (first, second): (usize, usize)) -> Result<PairSolution, Error> {
        let mut rows = Vec::new();
        for (class, sign) in [(first, 1.0), (second, -1.0)] {
            rows.extend(self.members[class].iter().map(|&row| {
                let bound = self.bound(row, class);
                TrainingRow { row, sign, alpha: 0.0, bound, margin: 0.0, category: Category::B }
            }));
        }
        rows.sort_by_key(|row| row.row);
        let pair = self.model.pair_index(first, second);
        for &(row, beta) in &self.saved[pair] {
            let at = rows.partition_point(|other| other.row < row);
            let (alpha, bound) = (beta.abs(), rows[at].bound);
            if alpha > bound * (1.0 + 10.0 * ALPHA_TOLERANCE) {
                return Err(Error::AboveBound { row, alpha, bound });
            }
            rows[at].alpha = if alpha >= bound * (1.0 - ALPHA_TOLERANCE) { bound } else { alpha };
        }
        let (kernel, bias) = (self.model.kernel_of(pair), self.model.scores()[pair].bias);
        let dual = Dual { space: Arc::clone(&self.space), kernel, rows, bias };
        Ok(PairSolution::new(
            dual.refine(&self.duplicate_ids, self.tolerance)?,
            &self.duplicate_ids,
        ))
    }

    fn bound(&self, row: u32, class: usize) -> f64 {
        self.costs[class].value * self.weights[row as usize]
    }

    fn evidence(&self, class: usize) -> CostEvidence {
        let opponents = (0..self.members.len()).filter(|&opponent| opponent != class);
        let sides: Vec<_> = opponents
            .map(|opponent| {
                (self.model.pair_index(class, opponent), if class < opponent { 1.0 } else { -1.0 })
            })
            .collect();
        // The opponent's rows have negative shares.
        let shares = |&(pair, sign): &(usize, f64)| {
            let share = move |&(row, beta)| (row, sign * beta / self.weights[row as usize]);
            self.saved[pair].iter().map(share)
        };
        let largest = sides.iter().flat_map(shares).fold(0.0, |most: f64, term| most.max(term.1));
        let is_reached = sides.iter().any(|side @ &(pair, sign)| {
            let tied = shares(side).filter(|term| term.1 >= largest * (1.0 - ALPHA_TOLERANCE));
            let rows: Vec<u32> = tied.map(|term| term.0).take(TESTED_ROWS).collect();
            if rows.is_empty() {
                return false;
            }
            let (kernel, bias) = (self.model.kernel_of(pair), self.model.scores()[pair].bias);
            let (sums, size) = outputs(&self.space, kernel, &self.saved[pair], &rows);
            // Rounding in training can put one free vector inside the margin, but several rows
            // with the same α are at their bound.
            let slack = slack(self.tolerance, if rows.len() > 1 { 0.0 } else { size }, bias);
            sums.iter().any(|sum| sign * (sum + bias) < 1.0 - slack)
        });
        CostEvidence { largest, is_reached }
    }
}

/// Refuses a model whose numbers cannot be those of a one-vs-one C-SVC.
pub fn check_kind(model: &Model) -> Result<(), Error> {
    let is_dual = |Expansion { coefficients, .. }: &Expansion| {
        let size: f64 = coefficients.iter().map(|beta| beta.abs()).sum();
        coefficients.iter().sum::<f64>().abs() < 1e-4 * size
    };
    Err(Error::Unsupported(if model.is_regressor() {
        "a regressor"
    } else if model.classes().len() < 2 {
        "a model with one class"
    } else if model.parts().rule == Rule::Argmax {
        "a one-vs-rest model"
    } else if !model.scores().iter().all(is_dual) {
        "a one-class SVM, or a linear model with no support vectors, such as LIBLINEAR's"
    } else {
        return Ok(());
    }))
}

/// Each row's class, unless it has no weight.
fn read_classes(
    model: &Model,
    data: &Dataset,
    weights: &[f64],
) -> Result<Vec<Option<usize>>, Error> {
    if !data.has_labels() {
        return Err(Error::NoLabels);
    }
    let names = data.label_names();
    let classes: Vec<_> = names.iter().map(|label| model.class_of(label)).collect();
    let class = |(row, &weight): (u32, &f64)| match classes[data.label(row)] {
        _ if weight == 0.0 => Ok(None),
        None => Err(Error::UnknownLabel { row, label: names[data.label(row)].clone() }),
        class => Ok(class),
    };
    (0..).zip(weights).map(class).collect()
}
