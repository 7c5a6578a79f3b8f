//! Loads one fuzzed file beside others that are valid, through the readers' public interface.

use std::fs;
use std::path::PathBuf;

use rayon::{ThreadPool, ThreadPoolBuilder};
use svmcert_formats::{Inputs, ReadOptions, RegionOptions, load};
use tempfile::TempDir;

/// Models of four features: one with indices, and one that names them.
const INDEXED: &[u8] = include_bytes!("../../tests/fixtures/runtimes/libsvm-rbf.model");
const NAMED: &[u8] = include_bytes!("../../tests/fixtures/runtimes/onnx-frame.model");
/// A model with categories and an imputer.
const ENCODING: &[u8] = include_bytes!("../../tests/fixtures/tables/staff.svmcert");
const SAMPLES: &[u8] = include_bytes!("../../tests/fixtures/data/pandas-plain.csv");
/// It fits a model of any width.
const SPARSE_SAMPLE: &[u8] = b"1 0:1\n";

thread_local! {
    static FOLDER: TempDir = TempDir::new().unwrap();
    // Work on other threads would make the coverage of one input vary.
    static POOL: ThreadPool = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().unwrap();
}

fn file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.with(|folder| folder.path().join(name));
    fs::write(&path, bytes).unwrap();
    path
}

fn read(model: &[u8], data: &[u8], options: &ReadOptions) -> Option<Inputs> {
    POOL.with(|_| load(&[file("model", model)], file("data", data), options).ok())
}

/// Reads a model that starts with `magic`, so that the target stays within its format.
pub fn model(magic: &[u8], bytes: &[u8]) {
    if bytes.starts_with(magic) {
        read(bytes, SPARSE_SAMPLE, &ReadOptions::default());
    }
}

/// The same for samples.
pub fn data(magic: &[u8], bytes: &[u8]) {
    if bytes.starts_with(magic) {
        read(
            if bytes.len().is_multiple_of(2) { INDEXED } else { NAMED },
            bytes,
            &ReadOptions::default(),
        );
    }
}

/// Reads a table in any format, with categories, gaps, ids and groups.
pub fn fields(bytes: &[u8]) {
    let options = ReadOptions {
        id_column: Some("1".to_owned()),
        group_by: Some("job".to_owned()),
        skip_incomplete: bytes.len().is_multiple_of(2),
        ..ReadOptions::default()
    };
    read(ENCODING, bytes, &options);
}

pub fn scale(bytes: &[u8]) {
    read(
        INDEXED,
        SPARSE_SAMPLE,
        &ReadOptions { scale: Some(file("scale", bytes).into()), ..ReadOptions::default() },
    );
}

pub fn labels(bytes: &[u8]) {
    read(
        NAMED,
        SAMPLES,
        &ReadOptions { labels: Some(file("labels", bytes)), ..ReadOptions::default() },
    );
}

pub fn regions(bytes: &[u8]) {
    let mut inputs = read(NAMED, SAMPLES, &ReadOptions::default()).unwrap();
    let path = Some(file("region", bytes));
    for options in [
        RegionOptions { domain: path.clone(), ..RegionOptions::default() },
        RegionOptions { feature_radii: path.clone(), ..RegionOptions::default() },
        RegionOptions { boxes: path, ..RegionOptions::default() },
    ] {
        drop(inputs.read_region(&options));
    }
}
