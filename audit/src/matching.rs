//! Which model of an earlier run each of today's continues.
//!
//! Files and checks get renamed, reordered and edited, and none of that may switch a gate off. So
//! the most alike are paired first, and where two are equally alike neither is guessed.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::model::AuditedModel;

/// Compared in the order of its fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Similarity {
    /// The check's name, the model's path, hash and unnumbered name, and the data's hash and path.
    shared: [bool; 6],
    differences: Reverse<usize>,
}

fn similarity(new: &AuditedModel, old: &AuditedModel) -> Option<Similarity> {
    // Dates and versions are what changes in a retrained model's name.
    let is_kept = |character: &char| !character.is_ascii_digit();
    let shared = [
        new.check.is_some() && new.check == old.check,
        new.model_path == old.model_path,
        new.model_hash == old.model_hash,
        new.name.chars().filter(is_kept).eq(old.name.chars().filter(is_kept)),
        new.has_samples_of(old),
        new.data_path == old.data_path,
    ];
    shared
        .contains(&true)
        .then(|| Similarity { shared, differences: Reverse(new.differences(old).len()) })
}

/// Pairs those that the audit file describes as it did, which is usually all of them.
fn unedited(new: &[&AuditedModel], old: &[&AuditedModel]) -> Vec<Option<usize>> {
    let mut places = HashMap::<_, [Vec<usize>; 2]>::new();
    for (side, subjects) in [new, old].into_iter().enumerate() {
        for (at, AuditedModel { check, model_path, data_path, options, .. }) in (0..).zip(subjects)
        {
            places.entry((check, model_path, data_path, options)).or_default()[side].push(at);
        }
    }
    let mut found = vec![None; new.len()];
    for [new, old] in places.values() {
        new.iter().zip(old).for_each(|(&n, &o)| found[n] = Some(o));
    }
    found
}

/// For each of `new`, the position of its predecessor in `old`.
pub(crate) fn predecessors(new: &[&AuditedModel], old: &[&AuditedModel]) -> Vec<Option<usize>> {
    let mut found = unedited(new, old);
    let mut new_is_free: Vec<_> = found.iter().map(Option::is_none).collect();
    let mut old_is_free = vec![true; old.len()];
    found.iter().flatten().for_each(|&o| old_is_free[o] = false);
    let mut pairs = Vec::new();
    for n in (0..new.len()).filter(|&n| new_is_free[n]) {
        let free = (0..old.len()).filter(|&o| old_is_free[o]);
        pairs.extend(free.filter_map(|o| Some((Reverse(similarity(new[n], old[o])?), n, o))));
    }
    pairs.sort_unstable();
    for equals in pairs.chunk_by(|a, b| a.0 == b.0) {
        let open: Vec<_> = equals.iter().filter(|p| new_is_free[p.1] && old_is_free[p.2]).collect();
        let mut claims = HashMap::<_, usize>::new();
        for &&(_, n, o) in &open {
            *claims.entry(("new", n)).or_default() += 1;
            *claims.entry(("old", o)).or_default() += 1;
        }
        for &(_, n, o) in open {
            (new_is_free[n], old_is_free[o]) = (false, false);
            found[n] = (claims[&("new", n)] == 1 && claims[&("old", o)] == 1).then_some(o);
        }
    }
    found
}
