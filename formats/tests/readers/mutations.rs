//! No corrupted file may panic, and whatever loads must be safe to compute on.

use rand::prelude::*;
use rand::rngs::SmallRng;

use crate::support::*;

const INSERTIONS: [&str; 22] = [
    " ",
    "\n",
    "\r",
    "\t",
    ",",
    ";",
    "\"",
    ":",
    "#",
    "-",
    ".",
    "e",
    "0",
    "0:",
    "nan",
    "inf",
    "1e999",
    "99999",
    "18446744073709551616",
    "\u{feff}",
    "\0",
    "é",
];

/// Copies of a text with a few bytes changed, added, removed or repeated.
pub fn mutants(text: &str, count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = SmallRng::seed_from_u64(text.len() as u64);
    (0..count).map(move |_| {
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..rng.random_range(1..4) {
            // Headers are short and have the most structure, so changes favour the start.
            let reach = if rng.random() { bytes.len() } else { bytes.len().min(150) };
            let start = rng.random_range(0..=reach);
            let end = bytes.len().min(start + [0, 1, 1, 8, 100_000].choose(&mut rng).unwrap());
            let replacement = match rng.random_range(0..5) {
                0 => Vec::new(),
                1 => vec![rng.random()],
                2 => bytes[start..end].repeat(2),
                _ => INSERTIONS.choose(&mut rng).unwrap().as_bytes().to_vec(),
            };
            bytes.splice(start..end, replacement);
        }
        bytes
    })
}

#[test]
fn no_flipped_byte_in_a_binary_file_panics() {
    let (model, data) = ("runtimes/onnx-columns.model", "data/compressed.npz");
    let mut rng = SmallRng::seed_from_u64(0);
    for name in [
        model,
        data,
        "data/unlabelled-c.npy",
        "data/unlabelled.idx",
        "data/pandas.parquet",
        "data/pandas.xlsx",
    ]
    .repeat(150)
    {
        let mut bytes = fixture_bytes(name);
        *bytes.choose_mut(&mut rng).unwrap() = rng.random();
        let result = if name == model {
            load_texts(bytes, fixture_bytes(data))
        } else {
            load_texts(fixture_bytes(model), bytes)
        };
        match result {
            Ok(inputs) => assert_eq!(predictions(&inputs).len(), 6),
            Err(error) => assert!(!error.to_string().contains(char::is_control)),
        }
    }
}

#[test]
fn no_corrupted_model_or_data_panics() {
    const MUTANTS: usize = 400;
    let head = |name| fixture_text(name).split_inclusive('\n').take(6).collect::<String>();
    for (model, data) in [
        (fixture_text("multi-polynomial.model"), head("multi.svm")),
        (fixture_text("binary-sigmoid.model"), head("binary.csv")),
        (SAVER.to_owned(), "# 2 2\nkind;a;b\n\"cat\";0,5;0\ndog;-1;2,25\n".to_owned()),
    ] {
        let bad_models = mutants(&model, MUTANTS).map(|model| load_texts(model, &data));
        let bad_data = mutants(&data, MUTANTS).map(|data| load_texts(&model, data));
        let mut loaded = 0;
        for result in bad_models.chain(bad_data) {
            match result {
                Ok(inputs) => loaded += usize::from(!predictions(&inputs).is_empty()),
                Err(error) => {
                    assert!(error.file.is_some() && !error.to_string().contains(char::is_control))
                }
            }
        }
        assert!((1..MUTANTS).contains(&loaded), "{loaded}");
    }
}
