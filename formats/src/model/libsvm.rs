//! LIBSVM's text models: a header of named fields, `SV`, then a line for each vector.

use svmcert_common::limits::MAX_VECTORS;
use svmcert_common::{Kernel, Rule, Runtime, ZeroVote};

use crate::model::header::HeaderFields;
use crate::model::scores::{expansions, one_class, pair_count, regression};
use crate::raw_model::{RawModel, ScoreConvention, SvmType};
use crate::rows::{Layout, RawRows};
use crate::text::{Lines, Text, split_word};
use crate::{Calibration, Cause, Error, Labelling, number};

/// The header's fields.
pub(crate) const FIELDS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "nr_sv",
    "probA",
    "probB",
    "prob_density_marks",
];

pub(crate) fn read(text: &mut Text<'_>) -> Result<RawModel, Error> {
    let header = HeaderFields::read(text, &FIELDS, "SV")?;
    let svm_type = header.one("svm_type", svm_type)?;
    let kernel = header.kernel()?;
    let vector_count = |word: &[u8]| {
        Cause::limit("support vectors", number::whole(word, "a number of vectors")?, MAX_VECTORS)
    };
    let total = header.one("total_sv", vector_count)?;
    let layout = Layout::Indexed(None);
    if svm_type == SvmType::Svr {
        // Its `probA` describes the residuals, and leaves the prediction alone.
        let rho = header.one("rho", number::finite)?;
        let (vectors, coefficients) = read_vectors(text, total, 1)?;
        let scores = regression(&coefficients, -rho);
        let mut model =
            RawModel::new(kernel, Vec::new(), scores, Rule::Regression, vectors, layout);
        // Only e1071 writes labels for a regressor, and R predicts with more digits than it writes.
        if header.has("label") {
            model.parts.runtime = Runtime::DoubleWithLongerVectors;
        }
        return Ok(RawModel { svm_type: Some(svm_type), ..model });
    }
    let (classes, counts) = if svm_type == SvmType::OneClass {
        one_class(total)
    } else {
        let classes = header.classes()?;
        let counts = header.list("nr_sv", ("vector counts", classes.len()), vector_count)?;
        Cause::count("support vectors in nr_sv, as in total_sv", total, counts.iter().sum())
            .map_err(|cause| cause.at(header.line("nr_sv")))?;
        (classes, counts)
    };
    let biases = header.list("rho", ("values of rho", pair_count(classes.len())), |word| {
        number::finite(word).map(|rho| -rho)
    })?;

    let others = classes.len() - 1;
    let (vectors, coefficients) = read_vectors(text, total, others)?;
    let scores =
        expansions(&counts, &biases, |vector, other| coefficients[vector * others + other]);
    // A one-class model's `prob_density_marks` leave its label alone.
    let has_probabilities = header.has("probA") && svm_type != SvmType::OneClass && others > 0;
    let labelling = if has_probabilities && others == 1 {
        let [a, b] = ["probA", "probB"].map(|field| header.one(field, number::finite).ok());
        // The labels are in the order that training met them, so their values say which is positive.
        let [first, second] = [0, 1].map(|class| classes[class].parse::<f64>().ok());
        let calibration = a.zip(b).map(|(a, b)| Calibration::Libsvm { a, b });
        Labelling { calibration, positive: usize::from(first <= second), ..Labelling::default() }
    } else {
        Labelling::default()
    };
    let rule = Rule::Vote(ZeroVote::Second);
    let model = RawModel::new(kernel, classes, scores, rule, vectors, layout);
    let may_have_probabilities = has_probabilities || header.has("prob_density_marks");
    let score = ScoreConvention { positive: 0, may_have_probabilities };
    Ok(RawModel { svm_type: Some(svm_type), has_probabilities, score, labelling, ..model })
}

fn svm_type(word: &[u8]) -> Result<SvmType, Cause> {
    match word {
        b"c_svc" => Ok(SvmType::CSvc),
        b"nu_svc" => Ok(SvmType::NuSvc),
        b"one_class" => Ok(SvmType::OneClass),
        b"epsilon_svr" | b"nu_svr" => Ok(SvmType::Svr),
        _ => Err(Cause::expected("c_svc, nu_svc, one_class, epsilon_svr or nu_svr", word)),
    }
}

impl HeaderFields {
    fn kernel(&self) -> Result<Kernel, Error> {
        let gamma = || {
            self.one("gamma", |word| {
                let gamma = number::finite(word)?;
                Kernel::Rbf { gamma }.validate()?;
                Ok(gamma)
            })
        };
        let coef0 = || self.one("coef0", number::finite);
        let name = self.one("kernel_type", |word| Ok(word.to_vec()))?;
        let refuse = |cause: Cause| Err(cause.at(self.line("kernel_type")));
        match name.as_slice() {
            b"linear" => Ok(Kernel::Linear),
            b"polynomial" => {
                let degree = self.one("degree", number::degree)?;
                Ok(Kernel::Polynomial { gamma: gamma()?, coef0: coef0()?, degree })
            }
            b"rbf" => Ok(Kernel::Rbf { gamma: gamma()? }),
            b"sigmoid" => Ok(Kernel::Sigmoid { gamma: gamma()?, coef0: coef0()? }),
            b"precomputed" => refuse(Cause::Unsupported("a precomputed kernel")),
            other => refuse(Cause::expected("linear, polynomial, rbf or sigmoid", other)),
        }
    }
}

/// The vectors, and the `others` coefficients of each.
fn read_vectors(
    text: &mut Text<'_>,
    total: usize,
    others: usize,
) -> Result<(RawRows, Vec<f64>), Error> {
    let parse = |lines: Lines<'_>| {
        let (mut vectors, mut coefficients, mut numbers) =
            (RawRows::default(), Vec::new(), Vec::new());
        for (number, mut line) in lines {
            for _ in 0..others {
                let word;
                (word, line) = split_word(line);
                let wrong = |_| Cause::expected("a finite coefficient", word).at(number);
                coefficients.push(number::finite(word).map_err(wrong)?);
            }
            vectors.parse_indexed(line, number).map_err(|cause| cause.at(number))?;
            numbers.push(number);
        }
        Ok((vectors, coefficients, numbers))
    };
    let (what, mut vectors, mut coefficients) = ("support vectors", RawRows::default(), Vec::new());
    text.parse(parse, |(more, weights, numbers)| {
        if let Some(&surplus) = numbers.get(total - vectors.len()) {
            return Err(Cause::Surplus { what, expected: total }.at(surplus));
        }
        vectors.append(&more)?;
        coefficients.try_reserve(weights.len())?;
        coefficients.extend(weights);
        Ok(())
    })?;
    if vectors.len() < total {
        return Err(text.error_here(Cause::Truncated {
            what,
            expected: total,
            found: vectors.len(),
        }));
    }
    text.check_terminated()?;
    Ok((vectors, coefficients))
}
