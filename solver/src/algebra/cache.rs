//! Forms of an expansion's support vectors that are dear to build, and that many samples need.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Columns, SparseGram};

/// The memory past which a cache drops what was used longest ago.
const CACHE_BYTES: usize = 128 << 20;

#[derive(Debug, Default)]
pub struct VectorCache {
    columns: Mutex<Recent<Columns>>,
    grams: Mutex<Recent<SparseGram>>,
}

/// Values by the scores whose vectors they hold, each with its size and the time of its last use.
#[derive(Debug)]
struct Recent<T> {
    values: HashMap<Vec<usize>, (Arc<T>, usize, u64)>,
    time: u64,
    bytes: usize,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { values: HashMap::new(), time: 0, bytes: 0 }
    }
}

impl VectorCache {
    pub fn columns(&self, scores: &[usize], build: impl FnOnce() -> Columns) -> Arc<Columns> {
        get(&self.columns, scores, build, Columns::bytes)
    }

    pub fn gram(&self, scores: &[usize], columns: &Columns) -> Arc<SparseGram> {
        get(&self.grams, scores, || SparseGram::new(columns), SparseGram::bytes)
    }
}

/// The lock is not held while a value is built, so two threads may build the same one.
fn get<T>(
    cache: &Mutex<Recent<T>>,
    key: &[usize],
    build: impl FnOnce() -> T,
    size: fn(&T) -> usize,
) -> Arc<T> {
    let mut recent = cache.lock();
    recent.time += 1;
    let now = recent.time;
    if let Some((value, _, time)) = recent.values.get_mut(key) {
        *time = now;
        return Arc::clone(value);
    }
    drop(recent);
    let (value, Recent { values, bytes, .. }) = (Arc::new(build()), &mut *cache.lock());
    let twin = values.insert(key.to_vec(), (Arc::clone(&value), size(&value), now));
    *bytes += if twin.is_none() { size(&value) } else { 0 };
    while *bytes > CACHE_BYTES && values.len() > 1 {
        let oldest = values.values().map(|entry| entry.2).min();
        values.extract_if(|_, entry| Some(entry.2) == oldest).for_each(|(_, old)| *bytes -= old.1);
    }
    value
}
