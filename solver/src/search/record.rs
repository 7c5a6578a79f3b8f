//! What a subproblem keeps for a certificate: the steps behind its bound, as a tree of its parts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use svmcert_certificate::{Condition, MAX_BYTES, Step, VERSION};
use svmcert_common::rounding::LowerBound;

/// It stays empty unless certificates are wanted.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Record {
    /// A bound, and a whole claim that proves it on this region or a larger one.
    given: Option<(LowerBound, Arc<[u8]>)>,
    /// By [`super::frontier::Node::part`]. The first is the whole domain.
    parts: Vec<Part>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Part {
    /// Its best bound, and the steps that prove that.
    best: Option<(LowerBound, Vec<u8>)>,
    /// The steps that have shrunk it, and then any that halves it.
    steps: Vec<u8>,
    /// Its halves once it has any, less those that are empty.
    halves: Option<[Option<u32>; 2]>,
}

fn heading(eps: f64, conditions: Vec<Condition>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Step::Claim { eps, conditions }.write(&mut bytes);
    bytes
}

/// The certificate with these claims. None if one is missing, or it would be too large.
pub fn certificate(claims: impl Iterator<Item = Option<Arc<[u8]>>>) -> Option<Arc<[u8]>> {
    let mut bytes = vec![VERSION];
    for claim in claims {
        bytes.extend_from_slice(&claim?);
    }
    (bytes.len() <= MAX_BYTES).then(|| bytes.into())
}

impl Record {
    /// A bound that the screen found at `eps`.
    pub fn of_screen(lower: LowerBound, eps: f64, condition: Condition) -> Self {
        let mut bytes = heading(eps, vec![condition]);
        Step::Screen.write(&mut bytes);
        Self { given: Some((lower, bytes.into())), parts: Vec::new() }
    }

    fn part(&mut self, part: u32) -> &mut Part {
        self.parts.resize_with(self.parts.len().max(part as usize + 1), Part::default);
        &mut self.parts[part as usize]
    }

    /// Takes a better bound on what is left of a part.
    pub fn bound(&mut self, part: u32, lower: LowerBound, steps: &[u8]) {
        let part = self.part(part);
        part.best = Some((lower, [&part.steps, steps].concat()));
    }

    /// Takes steps that leave less of a part.
    pub fn shrink(&mut self, part: u32, steps: &[u8]) {
        self.part(part).steps.extend_from_slice(steps);
    }

    pub fn split(&mut self, part: u32, (feature, at): (usize, f64), halves: [Option<u32>; 2]) {
        let part = self.part(part);
        Step::Split { feature: feature as u32, at }.write(&mut part.steps);
        part.halves = Some(halves);
    }

    /// The claim that proves `lower` for the conditions, where the parts are those of the region at
    /// `eps`. It goes no deeper than that bound needs.
    pub fn claim(
        &self,
        lower: LowerBound,
        eps: f64,
        conditions: Vec<Condition>,
    ) -> Option<Arc<[u8]>> {
        if let Some((_, claim)) = self.given.as_ref().filter(|given| given.0 >= lower) {
            return Some(Arc::clone(claim));
        }
        let (mut bytes, mut waiting) = (heading(eps, conditions), vec![Some(0)]);
        while let Some(part) = waiting.pop() {
            let Some(part) = part else {
                Step::Empty.write(&mut bytes);
                continue;
            };
            let Part { best, steps, halves } = self.parts.get(part as usize)?;
            if let Some((_, proof)) = best.as_ref().filter(|best| best.0 >= lower) {
                bytes.extend_from_slice(proof);
            } else {
                bytes.extend_from_slice(steps);
                waiting.extend(halves.as_ref()?.iter().rev());
            }
        }
        Some(bytes.into())
    }

    /// Keeps only that claim, which then holds for every smaller radius too.
    pub fn seal(&mut self, lower: LowerBound, eps: f64, conditions: Vec<Condition>) {
        let given = self.claim(lower, eps, conditions).map(|claim| (lower, claim));
        *self = Self { given, parts: Vec::new() };
    }

    /// The same without its parts.
    pub fn sealed(&self) -> Self {
        Self { given: self.given.clone(), parts: Vec::new() }
    }
}
