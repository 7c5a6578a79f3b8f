//! Counterexamples beside their originals.

use std::sync::Arc;

use serde::Serialize;
use svmcert_common::{Evaluator, Job, MISSING, StoredPoint};

use super::fragile::Fragile;
use crate::groups::text_of;
use crate::html::{ImageShape, rounded};
use crate::sample::Predicted;
use crate::{Error, Metadata, number};

/// The moved features that an example lists.
const MAX_MOVES: usize = 6;

#[derive(Debug, Serialize)]
pub(super) struct Example<'a> {
    of: Fragile<'a>,
    id: Option<&'a str>,
    /// The counterexample's output or its class, unless that is a matter of rounding.
    becomes: Option<Predicted<'a>>,
    /// How many features differ.
    moved: usize,
    /// The original, the change and the counterexample, if they are images.
    pictures: Option<[String; 3]>,
    /// Otherwise, the moves that mattered most.
    moves: Vec<Move>,
}

#[derive(Debug, Serialize)]
struct Move {
    name: String,
    from: String,
    to: String,
    /// None for a category.
    rises: Option<bool>,
    /// Its push towards the new prediction, in percent of all pushes either way.
    effect: f64,
}

/// Describes a run's counterexamples.
#[derive(Debug)]
pub(super) struct ExampleBuilder<'a> {
    pub job: &'a Job,
    pub metadata: &'a Metadata,
    pub shape: Option<ImageShape>,
}

impl<'a> ExampleBuilder<'a> {
    pub fn examples(
        &self,
        found: &[(Fragile<'a>, StoredPoint)],
    ) -> Result<Vec<Example<'a>>, Error> {
        let mut examples = Vec::new();
        for group in found.chunk_by(|a, b| a.0.classifier == b.0.classifier) {
            let model = Arc::clone(&self.job.classifiers[group[0].0.classifier].model);
            let evaluator = Evaluator::new(model, self.job.data.features());
            for (of, point) in group {
                examples.push(self.example(&evaluator, *of, &point.to_dense())?);
            }
        }
        Ok(examples)
    }

    pub fn id(&self, of: &Fragile<'_>) -> Option<&'a str> {
        text_of(&self.metadata.row_labels.ids, of.sample)
    }

    fn example(
        &self,
        evaluator: &Evaluator,
        of: Fragile<'a>,
        point: &[f64],
    ) -> Result<Example<'a>, Error> {
        let original = self.job.data.point(of.sample);
        let change: Vec<f64> = point.iter().zip(&original).map(|(to, from)| to - from).collect();
        let classes = self.job.classifiers[of.classifier].model.classes();
        // The score that the counterexample moves, and whether it rises.
        let (becomes, push) = match of.predicted {
            Predicted::Output(before) => {
                let after = evaluator.output(point).value;
                Some((Predicted::Output(after), (0, after > before)))
            }
            Predicted::Class(name) => {
                let (model, after) = (evaluator.model(), evaluator.predict(point));
                let before = classes.iter().position(|class| class == name);
                // A pair's score is positive for its first class.
                let push = |before| (model.pair_index(before, after), after < before);
                let before = before.filter(|&before| before != after);
                before.map(|before| (Predicted::Class(&classes[after]), push(before)))
            }
        }
        .unzip();
        let pictures = self.shape.filter(|_| !original.contains(&MISSING)).map(|shape| {
            let widen = |[low, high]: [f64; 2], &value: &f64| [low.min(value), high.max(value)];
            let range = original.iter().chain(point).fold([f64::MAX, f64::MIN], widen);
            let [from, to] = [&original[..], point].map(|values| shape.picture(values, range));
            Ok::<_, Error>([from?, shape.signed_picture(&change)?, to?])
        });
        Ok(Example {
            of,
            id: self.id(&of),
            becomes,
            moved: change.iter().filter(|&&step| step != 0.0).count(),
            moves: match pictures {
                None => self.moves(evaluator, push, &original, point),
                Some(_) => Vec::new(),
            },
            pictures: pictures.transpose()?,
        })
    }

    /// Most features move by the whole radius, so the size of a move says little.
    fn moves(
        &self,
        evaluator: &Evaluator,
        push: Option<(usize, bool)>,
        from: &[f64],
        to: &[f64],
    ) -> Vec<Move> {
        let mut shares = vec![0.0; from.len()];
        if let Some((score, rises)) = push {
            let effects = evaluator.effects(score, from, to);
            let sign = if rises { 100.0 } else { -100.0 };
            let total: f64 = effects.iter().map(|effect| effect.abs()).sum();
            if total.is_normal() {
                shares = effects.iter().map(|effect| sign * (effect / total) + 0.0).collect();
            }
        }
        let mut moved: Vec<usize> = (0..from.len()).filter(|&at| from[at] != to[at]).collect();
        moved.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
        let describe = |at: usize| {
            let (values, field) = ([from[at], to[at]], self.metadata.fields.get(at));
            let category = field.filter(|field| field.is_categorical());
            let [from, to] =
                category.map_or_else(|| distinct(values), |field| values.map(|x| field.show(x)));
            let rises = category.is_none().then_some(values[1] > values[0]);
            Move { name: self.name(at), from, to, rises, effect: shares[at] }
        };
        moved.into_iter().take(MAX_MOVES).map(describe).collect()
    }

    fn name(&self, feature: usize) -> String {
        let heading = self
            .metadata
            .fields
            .get(feature)
            .map(|field| &field.name)
            .filter(|name| !name.is_empty());
        let number = feature + usize::from(first_feature(self.metadata));
        heading.cloned().unwrap_or_else(|| format!("feature {number}"))
    }
}

/// Two numbers with enough digits to differ, and at least five. Whole ones are exact.
fn distinct(values: [f64; 2]) -> [String; 2] {
    let show =
        |digits| values.map(|x| if x.fract() == 0.0 { number(x) } else { rounded(x, digits) });
    (5..17).map(show).find(|[from, to]| from != to).unwrap_or_else(|| values.map(number))
}

/// The first feature's number, as in error messages: 1 for a file's columns, and 0 for an array's
/// that came from Python.
pub(super) fn first_feature(metadata: &Metadata) -> u8 {
    metadata.index_base.unwrap_or(u8::from(!metadata.inputs.is_empty()))
}
