//! `.npy`, `.npz` and IDX files.

use svmcert_formats::{ReadOptions, Scale};

use crate::support::*;

fn arrays(names: &str) -> ReadOptions {
    ReadOptions { arrays: names.split(',').map(String::from).collect(), ..ReadOptions::default() }
}

#[test]
fn every_layout_gives_the_same_samples() {
    let (expected, names) = saved_samples();
    let load = |data, options| load_saved("onnx-rbf", data, options).unwrap();
    for data in ["unlabelled-c.npy", "unlabelled-fortran-images.npy", "unlabelled.idx"] {
        let inputs = load(
            data,
            ReadOptions { labels: Some(fixture("data/digits.idx")), ..ReadOptions::default() },
        );
        assert_eq!(
            (points(&inputs), labels(&inputs).concat()),
            (expected.clone(), "012301".into())
        );
    }
    for data in ["named.npz", "compressed.npz"] {
        let inputs = load(data, ReadOptions::default());
        assert_eq!(points(&inputs), expected);
        assert_eq!(labels(&inputs), names);
    }
    let inputs = load("split.npz", arrays("x_test,y_test"));
    assert_eq!((points(&inputs), labels(&inputs).concat()), (expected, "012301".into()));
}

#[test]
fn odd_headers_are_read_or_refused_at_once() {
    let load = |descr: &str, shape: &str| {
        let header = format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}\n");
        let length = (header.len() as u16).to_le_bytes();
        load_texts(SAVER, [b"\x93NUMPY\x01\0", &length[..], header.as_bytes(), &[3, 4]].concat())
    };
    assert_eq!(points(&load("'|u1'", "(1L, 2L)").unwrap()), [[3.0, 4.0]]);
    assert_refused(load("[('a', '|u1')]", "(2,)"), "data", "an array of records");
    assert_refused(load("'<c8'", "(1, 2)"), "data", "booleans, integers, floats or text");
    assert_refused(load("'|u1'", &"(".repeat(5000)), "data", "a .npy header");
    assert_refused(load("'|u1'", "(9999999999, 9999999999)"), "data", "digits in the shape");
}

#[test]
fn every_number_type_is_read() {
    for position in 0..13 {
        let options = ReadOptions { scale: Some(Scale::Identity), ..arrays(&position.to_string()) };
        let inputs = load_saved("onnx-rbf", "types.npz", options).unwrap();
        let expected = match position {
            0 => [1.0, 0.0, 1.0, 1.0],
            1..=4 => [3.0, 0.0, 1.0, 100.0],
            5..=8 => [-3.0, 0.0, 1.0, 100.0],
            _ => [-3.5, 0.0, 1.0, 100.0],
        };
        assert_eq!(points(&inputs), [expected]);
    }
}

#[test]
fn other_files_are_refused_by_name() {
    for (data, words) in [
        ("split.npz", "--arrays"),
        ("refused-objects.npy", "pickle"),
        ("refused-sparse.npz", "sparse"),
        ("digits.idx", "shape [6]"),
    ] {
        assert_refused(load_saved("onnx-rbf", data, ReadOptions::default()), data, words);
    }
}

#[test]
fn damage_is_refused() {
    let model = fixture_bytes("runtimes/onnx-rbf.model");
    for name in ["unlabelled-c.npy", "unlabelled.idx"] {
        let bytes = fixture_bytes(&format!("data/{name}"));
        assert!((0..bytes.len()).all(|length| load_texts(&model, &bytes[..length]).is_err()));
        assert_refused(load_texts(&model, bytes.repeat(2)), "data", "goes on after");
        let missing = [&bytes[..bytes.len() - 8], &[0xff; 8]].concat();
        assert_refused(load_texts(&model, missing), "data", "row 5, column 3");
    }
    let huge = b"\0\0\x08\x02\x04\0\0\0\0\x10\0\0";
    assert_refused(load_texts(&model, huge), "data", "cut short");
}
