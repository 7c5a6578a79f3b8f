//! A mean of models as a message.

use std::io;
use std::sync::Arc;

use prost::Message;
use svmcert_common::{Calibrated, Calibration, Ensemble, Model};

use crate::v1::ensemble::Member;
use crate::{Content, Malformed, v1};

/// Only the field of a model that holds its own members.
#[derive(Clone, PartialEq, Message)]
struct Nested {
    #[prost(bytes = "vec", repeated, tag = "16")]
    ensemble: Vec<Vec<u8>>,
}

pub(crate) fn write(Ensemble { members, threshold }: &Ensemble) -> io::Result<v1::Ensemble> {
    let member = |Calibrated { model, calibration }: &Calibrated| {
        let mut member = match calibration.clone() {
            Calibration::Sigmoid { a, b } => Member { a, b, ..Member::default() },
            Calibration::Isotonic { scores, probabilities } => {
                Member { scores, probabilities, ..Member::default() }
            }
            Calibration::Libsvm { .. } | Calibration::Coupled { .. } => {
                unreachable!("a valid model has no such member")
            }
        };
        model.write(&mut member.model).map(|()| member)
    };
    let members = members.iter().map(member).collect::<io::Result<_>>()?;
    Ok(v1::Ensemble { members, threshold: *threshold })
}

pub(crate) fn read(
    v1::Ensemble { members, threshold }: v1::Ensemble,
) -> Result<Ensemble, Malformed> {
    let member = |Member { model, a, b, scores, probabilities }| {
        // Checked first, so that deep nesting cannot overflow the stack.
        if !Nested::decode(&model[..])?.ensemble.is_empty() {
            return Err(Malformed::Field("a member of a mean"));
        }
        let calibration = if scores.is_empty() {
            Calibration::Sigmoid { a, b }
        } else {
            Calibration::Isotonic { scores, probabilities }
        };
        Ok(Calibrated { model: Arc::new(Model::read(&model)?), calibration })
    };
    Ok(Ensemble { members: members.into_iter().map(member).collect::<Result<_, _>>()?, threshold })
}
