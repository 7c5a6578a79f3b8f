//! Matches features by name.

use std::collections::HashMap;

use svmcert_common::position_of;

/// Where each wanted name is among `names`, if exactly one of those fits and no other name takes it.
///
/// A name fits as it is spelled. Those that are left on both sides fit loosely, since skl2onnx and R
/// replace punctuation: `Width (cm)`, `width__cm_` and `Width..cm.` are the same.
pub(crate) fn positions(wanted: &[String], names: &[String]) -> Vec<Option<usize>> {
    if wanted == names {
        return (0..names.len()).map(Some).collect();
    }
    let (mut found, mut is_taken) = (vec![None; wanted.len()], vec![false; names.len()]);
    for key in [str::to_owned, loosely] {
        let offered = index(names, |at| !is_taken[at], key);
        for (name, own) in index(wanted, |at| found[at].is_none(), key) {
            if let (Some(own), Some(&Some(position))) = (own, offered.get(&name)) {
                (found[own], is_taken[position]) = (Some(position), true);
            }
        }
    }
    found
}

/// The same for one name that the user typed, where another letter case is nearer than other
/// punctuation.
pub(crate) fn find(name: &str, names: &[String]) -> Option<usize> {
    position_of(names.iter().map(String::as_str), name)
        .or_else(|| positions(&[name.to_owned()], names)[0])
}

/// Each key's position, or none if several names have it.
fn index(
    names: &[String],
    is_left: impl Fn(usize) -> bool,
    key: fn(&str) -> String,
) -> HashMap<String, Option<usize>> {
    let mut positions = HashMap::new();
    for (position, name) in names.iter().enumerate().filter(|entry| is_left(entry.0)) {
        positions.entry(key(name)).and_modify(|only| *only = None).or_insert(Some(position));
    }
    positions
}

fn loosely(name: &str) -> String {
    // R puts an X before a name that starts with a digit, and skl2onnx an underscore.
    let bare = name.strip_prefix('X').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let name = bare.unwrap_or(name).to_lowercase();
    name.replace(|c: char| !c.is_alphanumeric(), "_").trim_matches('_').to_owned()
}
