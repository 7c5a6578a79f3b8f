//! Files to load, and ways to look at the result.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use svmcert_common::Evaluator;
use svmcert_formats::{Error, Inputs, ReadOptions, load};
use tempfile::TempDir;

/// A SAVer model of two features whose score is x1 − x2.
pub const SAVER: &str = "ovo 2 2\nlinear\ncat 1\ndog 1\n1 -1\n1 0\n0 1\n0\n";

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures").join(name)
}

pub fn fixture_text(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

pub fn fixture_bytes(name: &str) -> Vec<u8> {
    fs::read(fixture(name)).unwrap()
}

/// Loads a model of `runtimes/` with a file of `data/`.
pub fn load_saved(model: &str, data: &str, options: ReadOptions) -> Result<Inputs, Error> {
    load(&[fixture(&format!("runtimes/{model}.model"))], fixture(&format!("data/{data}")), &options)
}

/// The samples and labels that every file of `data/` holds.
pub fn saved_samples() -> (Vec<Vec<f64>>, Vec<String>) {
    let parse = |line: &str| {
        let (values, label) = line.rsplit_once('\t').unwrap();
        (values.split('\t').map(|value| value.parse().unwrap()).collect(), label.to_owned())
    };
    fixture_text("data/pandas-bare.tsv").lines().map(parse).unzip()
}

pub fn example_text(name: &str) -> String {
    fixture_text(&format!("../../examples/{name}"))
}

pub fn write(folder: &TempDir, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.path().join(name);
    fs::write(&path, contents).unwrap();
    path
}

/// Loads files named `model` and `data`.
pub fn load_with(
    model: impl AsRef<[u8]>,
    data: impl AsRef<[u8]>,
    options: ReadOptions,
) -> Result<Inputs, Error> {
    let folder = TempDir::new().unwrap();
    load(&[write(&folder, "model", model)], write(&folder, "data", data), &options)
}

pub fn load_texts(model: impl AsRef<[u8]>, data: impl AsRef<[u8]>) -> Result<Inputs, Error> {
    load_with(model, data, ReadOptions::default())
}

pub fn points(inputs: &Inputs) -> Vec<Vec<f64>> {
    (0..inputs.data.points().len() as u32).map(|sample| inputs.data.point(sample)).collect()
}

pub fn labels(inputs: &Inputs) -> Vec<&str> {
    let data = &inputs.data;
    (0..data.points().len() as u32)
        .map(|row| data.label_names()[data.label(row)].as_str())
        .collect()
}

pub fn evaluator(inputs: &Inputs) -> Evaluator {
    Evaluator::new(Arc::clone(&inputs.models[0].model), inputs.data.features())
}

pub fn predictions(inputs: &Inputs) -> Vec<String> {
    let evaluator = evaluator(inputs);
    let name = |point: &Vec<f64>| evaluator.model().classes()[evaluator.predict(point)].clone();
    points(inputs).iter().map(name).collect()
}

/// Asserts that the message starts with a place, such as `data, line 3`, and has some words.
#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, place: &str, words: &str) {
    let mut error = result.expect_err(words);
    error.file = error.file.map(|file| file.file_name().unwrap().into());
    let message = error.to_string();
    assert!(message.starts_with(&format!("{place}: ")) && message.contains(words), "{message}");
}
