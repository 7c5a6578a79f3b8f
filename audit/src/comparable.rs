//! Whether a run's figures can be compared with the baseline's.
//!
//! A drop gate means something only if the check is at least as hard as it was. Each function here
//! returns a reason why it may not be, and the drop gates then fail until a run with `--accept`.

use std::collections::HashSet;

use svmcert_common::{Amount, Change, Norm, Vary};

use crate::baseline::{ClassifierRecord, ModelRecord};
use crate::model::AuditedModel;
use crate::scores::{Measure, RadiusScores, Scores};

const EFFORT: [&str; 6] = ["method", "budget", "theta", "max_steps", "rates", "timeout"];

/// A hash of some rows that does not depend on their order, given the hash of every row.
pub(crate) fn sample_set(samples: &[u32], hashes: &[u128]) -> String {
    format!("{:x}", samples.iter().map(|&at| hashes[at as usize]).fold(0, u128::wrapping_add))
}

/// A hash of some rows' numbers.
pub(crate) fn row_set(samples: &[u32]) -> String {
    let bytes: Vec<u8> = samples.iter().flat_map(|sample| sample.to_le_bytes()).collect();
    blake3::hash(&bytes).to_string()
}

/// Why the model's check may be easier than it was in `record`.
pub(crate) fn model_obstacle(new: &AuditedModel, record: &ModelRecord) -> Option<String> {
    let (old, differences) = (&record.subject, new.differences(&record.subject));
    if let Some(key) = differences.iter().find(|key| !is_no_easier(key, old, new)) {
        return Some(format!("`{key}` has changed, which may make the check easier"));
    }
    // Proving more of a new model than was proved of the old one would hide a drop.
    let mut marks = record.classifiers.iter().flat_map(|classifier| &classifier.marks);
    let had_unknowns = marks.any(|mark| mark.unknown > 0);
    let is_same_scale = scale_file(new) == scale_file(old)
        && new.options.get("target_scale") == old.options.get("target_scale");
    if new.model_hash == old.model_hash && is_same_scale {
        None
    } else if new.proof_version != old.proof_version {
        Some("its figures are from older proofs. Audit the earlier model once more first".into())
    } else if had_unknowns && differences.iter().any(|key| EFFORT.contains(key)) {
        Some("it had unknowns, and the effort has changed along with the model".into())
    } else {
        None
    }
}

fn scale_file(subject: &AuditedModel) -> Option<&String> {
    subject.options.get("scale").filter(|&hash| hash != "none")
}

fn is_no_easier(key: &str, old: &AuditedModel, new: &AuditedModel) -> bool {
    let [before, now] = [old, new].map(|subject| subject.options.get(key).map(String::as_str));
    let numbers =
        |text: &str| -> Vec<f64> { text.split(',').flat_map(|n| n.trim().parse()).collect() };
    match (key, before, now) {
        ("clip" | "domain" | "frame", _, None) => true,
        ("clip", Some(old), Some(new)) => {
            matches!((&numbers(old)[..], &numbers(new)[..]), ([a, b], [c, d]) if c <= a && b <= d)
        }
        ("norm", old, new) => {
            let [old, new] = [old, new].map(|norm| norm.map_or(Ok(Norm::Infinity), str::parse));
            // At one eps, each of these balls holds the one before.
            let rank =
                |norm| [Norm::One, Norm::Two, Norm::Infinity].iter().position(|n| Ok(*n) == norm);
            old == new || rank(old).is_some_and(|old| rank(new) > Some(old))
        }
        ("vary", Some(old), Some(new)) => match (old.parse(), new.parse()) {
            (Ok(old), Ok(new)) => covers(&new, &old),
            _ => false,
        },
        ("integers", _, None) => true,
        // A column that did not move before can only make the check harder.
        ("integers", whole, Some(new)) => new.split(',').all(|name| {
            let is_frozen = |vary: Vary| vary.0.iter().all(|own| own.0 != name);
            whole.is_some_and(|whole| whole.split(',').any(|own| own == name))
                || old.options.get("vary").is_some_and(|vary| vary.parse().is_ok_and(is_frozen))
        }),
        ("features", None, _) => true,
        ("features", Some(old), Some(new)) => numbers(old) <= numbers(new),
        // A new scale file is part of a new model, but having one sets the units of eps.
        ("scale", ..) => scale_file(old).is_some() == scale_file(new).is_some(),
        ("arithmetic", _, None | Some("runtime")) => true,
        ("decision", old, new) => (old == Some("probability")) == (new == Some("probability")),
        ("certificates", ..) => true,
        // It is part of the model.
        ("target_scale", ..) => true,
        ("within", Some(old), Some(new)) => match (old.parse(), new.parse()) {
            (Ok(Amount::Absolute(old)), Ok(Amount::Absolute(new)))
            | (Ok(Amount::Percent(old)), Ok(Amount::Percent(new))) => new <= old,
            _ => false,
        },
        // These show in the radii, the samples, the classifiers or the model, which are compared.
        ("eps" | "limit" | "classes" | "pairs" | "class_names" | "model_index_base", ..) => true,
        (
            "index_base" | "label_column" | "ignore_columns" | "header" | "arrays" | "decimal",
            ..,
        ) => true,
        ("id_column" | "group_by" | "skip_incomplete" | "sheet", ..) => true,
        // So an option that is added later is presumed to ease the check.
        _ => EFFORT.contains(&key),
    }
}

/// Whether `new` lets every column move at least as `old` does. Both have the columns' own names.
fn covers(new: &Vary, old: &Vary) -> bool {
    let holds = |now: &Change, before: &Change| match (now, before) {
        (Change::Share(now), Change::Share(before))
        | (Change::Amount(now), Change::Amount(before)) => now >= before,
        (Change::Any, Change::Any | Change::Among(_)) => true,
        (Change::Among(now), Change::Among(before)) => before.iter().all(|own| now.contains(own)),
        _ => false,
    };
    old.0
        .iter()
        .all(|(name, before)| new.0.iter().any(|(own, now)| own == name && holds(now, before)))
}

/// Why one classifier's figures may cover less than they did. `keeps_samples` says whether its
/// first samples are the baseline's.
pub(crate) fn classifier_obstacle(
    old: &ClassifierRecord,
    rows: &[RadiusScores],
    keeps_samples: bool,
) -> Option<String> {
    let has_labels = |scores: Scores| scores.get(Measure::Accuracy).is_some();
    let radii: HashSet<_> = rows.iter().map(|row| row.eps.to_string()).collect();
    let (before, now) = (old.samples(), rows[0].now.samples());
    if before == 0 {
        None
    } else if now < before {
        Some(format!("it had {before} samples, and this run has {now}"))
    } else if let Some(lost) = old.marks.iter().find(|mark| !radii.contains(&mark.eps)) {
        Some(format!("it had eps {}, and this run does not", lost.eps))
    } else if rows.iter().any(|row| has_labels(row.last) && !has_labels(row.now)) {
        Some("it had labels, and this run has none".into())
    } else {
        (!keeps_samples).then(|| "some of its samples or labels have been replaced".into())
    }
}
