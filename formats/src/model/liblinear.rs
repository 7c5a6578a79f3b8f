//! LIBLINEAR's text models: a header of named fields, `w`, then a line of weights for each feature.

use svmcert_common::limits::MAX_FEATURES;
use svmcert_common::{Kernel, Rule, ZeroVote};

use crate::model::header::HeaderFields;
use crate::model::scores::{linear_scores, one_class};
use crate::raw_model::{RawModel, ScoreConvention, SvmType};
use crate::rows::{Layout, RawRows};
use crate::text::{Text, words};
use crate::{Cause, Error, IndexBase, number};

const FIELDS: [&str; 6] = ["solver_type", "nr_class", "label", "nr_feature", "bias", "rho"];

pub(crate) fn read(text: &mut Text<'_>) -> Result<RawModel, Error> {
    let header = HeaderFields::read(text, &FIELDS, "w")?;
    let problem = header.one("solver_type", problem)?;
    let classes = match problem {
        Problem::Svr => Vec::new(),
        Problem::OneClass => one_class(0).0,
        _ => header.classes()?,
    };
    let features = header.one("nr_feature", |word| {
        Cause::limit("features", number::whole(word, "a number of features")?, MAX_FEATURES)
    })?;
    // Unless it is negative, this is the value of one more feature, which every sample is given.
    let bias = header.one("bias", number::finite)?;

    // Two classes are told apart by the first column, even if there is a second.
    let (rule, scores) = match classes.len() {
        0 => (Rule::Regression, 1),
        2 => (Rule::Vote(ZeroVote::Second), 1),
        count => (Rule::Argmax, count),
    };
    let columns = if problem == Problem::CrammerSinger { classes.len() } else { scores };
    let weights = read_weights(text, features + usize::from(bias >= 0.0), columns)?;
    let (mut vectors, mut biases) = (RawRows::default(), Vec::new());
    for score in 0..scores {
        let mut column = weights.iter().skip(score).step_by(columns);
        (1..=features).zip(&mut column).for_each(|(index, &weight)| vectors.push(index, weight));
        vectors.end_row();
        biases.push(column.next().map_or(0.0, |weight| weight * bias));
    }
    if problem == Problem::OneClass {
        // LIBLINEAR trains none with a bias.
        if bias >= 0.0 {
            return Err(Cause::Unsupported("a one-class model with a bias").at(header.line("bias")));
        }
        biases[0] = -header.one("rho", number::finite)?;
    }
    vectors.largest = Some((features, header.line("nr_feature")));
    let layout = Layout::Indexed(Some(IndexBase::One));
    let model =
        RawModel::new(Kernel::Linear, classes, linear_scores(&biases), rule, vectors, layout);
    let may_have_probabilities = problem == Problem::Logistic;
    let score = ScoreConvention { positive: 0, may_have_probabilities };
    let svm_type = (problem == Problem::OneClass).then_some(SvmType::OneClass);
    Ok(RawModel { score, svm_type, ..model })
}

/// The problem that a solver solves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Problem {
    Svc,
    CrammerSinger,
    Logistic,
    OneClass,
    Svr,
}

fn problem(solver: &[u8]) -> Result<Problem, Cause> {
    match solver {
        b"MCSVM_CS" => Ok(Problem::CrammerSinger),
        b"L2R_LR" | b"L2R_LR_DUAL" | b"L1R_LR" => Ok(Problem::Logistic),
        b"L2R_L2LOSS_SVC" | b"L2R_L2LOSS_SVC_DUAL" | b"L2R_L1LOSS_SVC_DUAL" | b"L1R_L2LOSS_SVC" => {
            Ok(Problem::Svc)
        }
        b"L2R_L2LOSS_SVR" | b"L2R_L2LOSS_SVR_DUAL" | b"L2R_L1LOSS_SVR_DUAL" => Ok(Problem::Svr),
        b"ONECLASS_SVM" => Ok(Problem::OneClass),
        _ => Err(Cause::expected("one of LIBLINEAR's solvers", solver)),
    }
}

fn read_weights(text: &mut Text<'_>, expected: usize, columns: usize) -> Result<Vec<f64>, Error> {
    let (what, mut weights, mut found) = ("rows of weights", Vec::new(), 0);
    while let Some((number, line)) = text.next_line()? {
        if found == expected {
            return Err(Cause::Surplus { what, expected }.at(number));
        }
        Cause::count("weights", columns, words(&line).count()).map_err(|cause| cause.at(number))?;
        weights.try_reserve(columns)?;
        for word in words(&line) {
            weights.push(number::finite(word).map_err(|cause| cause.at(number))?);
        }
        found += 1;
    }
    if found < expected {
        return Err(text.error_here(Cause::Truncated { what, expected, found }));
    }
    text.check_terminated()?;
    Ok(weights)
}
