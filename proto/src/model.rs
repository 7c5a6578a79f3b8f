//! Models as messages, laid out as `inputs` describes.

use std::io::{self, Write};
use std::sync::Arc;

use prost::Message;
use svmcert_common::{
    Bounds, Curve, Expansion, Invalid, Kernel, Lookup, Model, Parts, Pipeline, Projection, Rule,
    Runtime, Step, ZeroVote,
};

use crate::inputs::{decode_rows, read_rows, write_rows};
use crate::progress::same_variants;
use crate::v1::model::{Kernel as KernelKind, Rule as RuleKind, Runtime as RuntimeKind, Score};
use crate::v1::step::{Curve as CurveKind, Operation};
use crate::{Content, Malformed, v1};

#[rustfmt::skip]
same_variants!(Runtime, RuntimeKind, [
    Libsvm, Double, Single, SingleWithDoubleSums, Exact, DoubleWithExpandedDistances,
    DoubleWithLongerVectors
]);

impl Content for Model {
    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Parts {
            pipeline,
            kernel,
            gammas,
            classes,
            vectors,
            scores,
            rule,
            runtime,
            output,
            undecided,
            crossings,
            ensemble,
        } = self.parts();
        let (kind, degree) = match *kernel {
            Kernel::Linear => (KernelKind::Linear, 0),
            Kernel::Polynomial { degree, .. } => (KernelKind::Polynomial, degree),
            Kernel::Sigmoid { .. } => (KernelKind::Sigmoid, 0),
            Kernel::Rbf { .. } => (KernelKind::Rbf, 0),
        };
        let (rule, zero_vote) = match *rule {
            Rule::Vote(zero_vote) => (RuleKind::Vote, zero_vote),
            Rule::VoteThenScores(zero_vote) => (RuleKind::VoteThenScores, zero_vote),
            Rule::Argmax => (RuleKind::Argmax, ZeroVote::Second),
            Rule::Mean => (RuleKind::Mean, ZeroVote::Second),
            Rule::Regression => (RuleKind::Regression, ZeroVote::Second),
        };
        let score = |Expansion { rows, coefficients, bias }| Score { rows, coefficients, bias };
        let projection = pipeline.as_ref().and_then(|pipeline| pipeline.projection.as_ref());
        let head = v1::Model {
            kernel: kind.into(),
            gamma: kernel.gamma(),
            coef0: kernel.coef0(),
            degree,
            classes: classes.clone(),
            scores: scores.iter().cloned().map(score).collect(),
            zero_votes_first: zero_vote == ZeroVote::First,
            rule: rule.into(),
            runtime: RuntimeKind::from(*runtime).into(),
            gammas: gammas.clone(),
            pipeline: pipeline.as_ref().map(|pipeline| v1::Pipeline {
                columns: pipeline.columns.clone(),
                steps: write_steps(&pipeline.steps),
                lookups: pipeline.lookups.iter().map(write_lookup).collect(),
                projected_steps: write_steps(
                    projection.map_or(&[], |projection| &projection.steps),
                ),
            }),
            output: write_steps(output),
            undecided: *undecided,
            crossings: crossings.clone(),
            ensemble: ensemble.as_ref().map(crate::ensemble::write).transpose()?,
            vectors: None,
            projection: projection.map(|_| v1::Rows::default()),
        };
        out.write_all(&head.encode_to_vec())?;
        write_rows(vectors, out, |vectors, _| v1::Model { vectors, ..Default::default() })?;
        let Some(Projection { matrix, .. }) = projection else { return Ok(()) };
        write_rows(matrix, out, |projection, _| v1::Model { projection, ..Default::default() })
    }

    fn read(bytes: &[u8]) -> Result<Self, Malformed> {
        let model = decode_rows(bytes, |vectors| v1::Model { vectors, ..Default::default() })?;
        let v1::Model { gamma, coef0, degree, .. } = model;
        let kernel = match model.kernel() {
            KernelKind::Unspecified => return Err(Malformed::Field("the kernel")),
            KernelKind::Linear => Kernel::Linear,
            KernelKind::Polynomial => Kernel::Polynomial { gamma, coef0, degree },
            KernelKind::Sigmoid => Kernel::Sigmoid { gamma, coef0 },
            KernelKind::Rbf => Kernel::Rbf { gamma },
        };
        let zero_vote = if model.zero_votes_first { ZeroVote::First } else { ZeroVote::Second };
        let rule = match model.rule.try_into().map_err(|_| Malformed::Field("the rule"))? {
            RuleKind::Vote => Rule::Vote(zero_vote),
            RuleKind::VoteThenScores => Rule::VoteThenScores(zero_vote),
            RuleKind::Argmax => Rule::Argmax,
            RuleKind::Mean => Rule::Mean,
            RuleKind::Regression => Rule::Regression,
        };
        let runtime =
            RuntimeKind::try_from(model.runtime).map_err(|_| Malformed::Field("the runtime"))?;
        let score = |Score { rows, coefficients, bias }| Expansion { rows, coefficients, bias };
        let parts = Parts {
            pipeline: model
                .pipeline
                .map(|pipeline| read_pipeline(pipeline, model.projection))
                .transpose()?,
            kernel,
            gammas: model.gammas,
            classes: model.classes,
            vectors: Arc::new(read_rows(model.vectors)?),
            scores: model.scores.into_iter().map(score).collect(),
            rule,
            runtime: runtime.try_into()?,
            output: read_steps(model.output)?,
            undecided: model.undecided,
            crossings: model.crossings,
            ensemble: model.ensemble.map(crate::ensemble::read).transpose()?,
        };
        Ok(parts.try_into()?)
    }
}

fn write_steps(steps: &[Step]) -> Vec<v1::Step> {
    let write = |step: Step| {
        let mut kinds = Vec::new();
        let (operation, operands, upper_ends, digits) = match step {
            Step::Curves(curves) => {
                kinds.extend(curves.iter().map(|&curve| i32::from(write_curve(curve))));
                (
                    Operation::Curves,
                    curves.into_iter().map(Curve::parameter).collect(),
                    Vec::new(),
                    0,
                )
            }
            Step::Add(operands) => (Operation::Add, operands, Vec::new(), 0),
            Step::Multiply(operands) => (Operation::Multiply, operands, Vec::new(), 0),
            Step::Divide(operands) => (Operation::Divide, operands, Vec::new(), 0),
            Step::Clip(Bounds { low, high }) => (Operation::Clip, low, high, 0),
            Step::RoundToSingle => (Operation::RoundToSingle, Vec::new(), Vec::new(), 0),
            Step::Normalise { is_single } => {
                let operation =
                    if is_single { Operation::NormaliseInSingle } else { Operation::Normalise };
                (operation, Vec::new(), Vec::new(), 0)
            }
            Step::RoundToDigits(digits) => {
                (Operation::RoundToDigits, Vec::new(), Vec::new(), digits)
            }
        };
        v1::Step {
            operation: operation.into(),
            operands,
            upper_ends,
            digits: digits.into(),
            curves: kinds,
        }
    };
    steps.iter().cloned().map(write).collect()
}

fn read_steps(steps: Vec<v1::Step>) -> Result<Vec<Step>, Malformed> {
    let read = |step: v1::Step| match step.operation() {
        Operation::Unspecified => Err(Malformed::Field("a step's operation")),
        Operation::Add => Ok(Step::Add(step.operands)),
        Operation::Multiply => Ok(Step::Multiply(step.operands)),
        Operation::Divide => Ok(Step::Divide(step.operands)),
        Operation::Clip => Ok(Step::Clip(Bounds { low: step.operands, high: step.upper_ends })),
        Operation::RoundToSingle => Ok(Step::RoundToSingle),
        Operation::Normalise => Ok(Step::Normalise { is_single: false }),
        Operation::NormaliseInSingle => Ok(Step::Normalise { is_single: true }),
        Operation::Curves => {
            let curves = step.curves.into_iter().zip(step.operands);
            curves.map(read_curve).collect::<Result<_, _>>().map(Step::Curves)
        }
        Operation::RoundToDigits => {
            Ok(Step::RoundToDigits(step.digits.try_into().unwrap_or(u8::MAX)))
        }
    };
    steps.into_iter().map(read).collect()
}

fn read_pipeline(pipeline: v1::Pipeline, matrix: Option<v1::Rows>) -> Result<Pipeline, Malformed> {
    let projection = match matrix {
        None => None,
        matrix => Some(Projection {
            matrix: read_rows(matrix)?,
            steps: read_steps(pipeline.projected_steps)?,
        }),
    };
    let lookups = pipeline.lookups.into_iter().map(read_lookup).collect::<Result<_, _>>()?;
    Ok(Pipeline {
        columns: pipeline.columns,
        steps: read_steps(pipeline.steps)?,
        lookups,
        projection,
    })
}

fn write_curve(curve: Curve) -> CurveKind {
    match curve {
        Curve::Identity => CurveKind::Identity,
        Curve::Log => CurveKind::Log,
        Curve::Log1p => CurveKind::Log1p,
        Curve::Sqrt => CurveKind::Sqrt,
        Curve::BoxCox(_) => CurveKind::BoxCox,
        Curve::YeoJohnson(_) => CurveKind::YeoJohnson,
    }
}

fn read_curve((kind, lambda): (i32, f64)) -> Result<Curve, Malformed> {
    Ok(match kind.try_into().map_err(|_| Malformed::Field("a curve"))? {
        CurveKind::Identity => Curve::Identity,
        CurveKind::Log => Curve::Log,
        CurveKind::Log1p => Curve::Log1p,
        CurveKind::Sqrt => Curve::Sqrt,
        CurveKind::BoxCox => Curve::BoxCox(lambda),
        CurveKind::YeoJohnson => Curve::YeoJohnson(lambda),
    })
}

fn write_lookup(Lookup { column, cases, otherwise }: &Lookup) -> v1::Lookup {
    let (keys, values) = cases.iter().copied().unzip();
    v1::Lookup { column: *column, keys, values, otherwise: *otherwise }
}

fn read_lookup(
    v1::Lookup { column, keys, values, otherwise }: v1::Lookup,
) -> Result<Lookup, Malformed> {
    Invalid::check_count("encoded values", keys.len(), values.len())?;
    Ok(Lookup { column, cases: keys.into_iter().zip(values).collect(), otherwise })
}
