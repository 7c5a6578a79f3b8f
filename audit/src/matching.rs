//! Which model of an earlier run each of today's continues.
//!
//! Files and checks get renamed, reordered and edited, and none of that may switch a gate off. So
//! the most alike are paired first, and where two are equally alike neither is guessed.

use std::cmp::Reverse;
use std::collections::HashMap;

use crate::subject::Subject;

/// Compared in the order of its fields.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    /// The check's name, the model's path, hash and unnumbered name, and the data's hash and path.
    shared: [bool; 6],
    differences: Reverse<usize>,
    /// Only tells apart checks that nothing else does.
    in_place: bool,
}

fn likeness(new: &Subject, old: &Subject) -> Option<Likeness> {
    // Dates and versions are what changes in a retrained model's name.
    let is_kept = |character: &char| !character.is_ascii_digit();
    let shared = [
        new.check.is_some() && new.check == old.check,
        new.model_path == old.model_path,
        new.model_hash == old.model_hash,
        new.name.chars().filter(is_kept).eq(old.name.chars().filter(is_kept)),
        new.samples_hash == old.samples_hash,
        new.data_path == old.data_path,
    ];
    shared.contains(&true).then(|| Likeness {
        shared,
        differences: Reverse(new.differences(old).len()),
        in_place: new.model_path == old.model_path && new.position == old.position,
    })
}

/// For each of `new`, the position of its predecessor in `old`.
pub(crate) fn predecessors(new: &[&Subject], old: &[&Subject]) -> Vec<Option<usize>> {
    let mut pairs = Vec::new();
    for (n, new) in new.iter().enumerate() {
        let alike = old.iter().enumerate().filter_map(|(o, old)| Some((likeness(new, old)?, o)));
        pairs.extend(alike.map(|(likeness, o)| (Reverse(likeness), n, o)));
    }
    pairs.sort_unstable();
    let mut found = vec![None; new.len()];
    let (mut new_is_free, mut old_is_free) = (vec![true; new.len()], vec![true; old.len()]);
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
