//! Files that span many buffers, against the standard library's number parser.

use std::fmt::Write;

use rand::prelude::*;
use rand::rngs::SmallRng;

use crate::support::*;

const FEATURES: usize = 200;

/// Runs of zeros in several spellings, and numbers that start like them.
fn random_rows(rng: &mut SmallRng, count: usize) -> Vec<Vec<String>> {
    let words = ["0", "0.0", "0.00", "-0.0", "0.01", "10", "0e0", "1e-320", "9007199254740993"];
    let mut word = String::from("0");
    let mut next = || {
        match rng.random_range(0..10) {
            0 => word = format!("{:.*}", rng.random_range(0..25), rng.random_range(-9.0..9.0)),
            1 => word = (*words.choose(rng).unwrap()).to_owned(),
            2 => word = (*words[..2].choose(rng).unwrap()).to_owned(),
            _ => {}
        }
        word.clone()
    };
    (0..count).map(|_| (0..FEATURES).map(|_| next()).collect()).collect()
}

#[test]
fn values_and_line_numbers_survive_every_boundary() {
    let rows = random_rows(&mut SmallRng::seed_from_u64(1), 1800);
    let parse = |row: &Vec<String>| row.iter().map(|word| word.parse().unwrap()).collect();
    let expected: Vec<Vec<f64>> = rows.iter().map(parse).collect();
    let (mut model, mut data) = (format!("ovo {FEATURES} 2 linear a 1800 b 0\n"), String::new());
    model += &"1 ".repeat(rows.len());
    for (number, row) in rows.iter().enumerate() {
        write!(model, "{}{}", row.join(" "), if number % 7 == 0 { "\r\n" } else { " " }).unwrap();
        write!(data, "x{},{}\r\n\r\n", number % 13, row.join(",")).unwrap();
    }
    model += "0\n";
    assert!(data.len() > 2 << 20);

    let inputs = load_texts(&model, &data).unwrap();
    assert_eq!(points(&inputs), expected);
    assert_eq!(**inputs.models[0].model.vectors(), *inputs.data.points());
    assert!(
        labels(&inputs).iter().enumerate().all(|(row, label)| *label == format!("x{}", row % 13))
    );
    assert!((0..rows.len()).all(|row| inputs.source_map.line(row) == Some(2 * row as u64 + 1)));
    assert_eq!(inputs.sources[1].blake3, blake3::hash(data.as_bytes()).to_string());
    assert_refused(
        load_texts(&model, data + "x,1\n"),
        "data, line 3601",
        "expected 201 cells, found 2",
    );
}

#[test]
fn a_line_end_split_between_buffers_counts_once() {
    for padding in (1 << 20) - 3..=(1 << 20) {
        let data = format!("#{}\r\ncat,0,1\r\n", "x".repeat(padding));
        assert_eq!(load_texts(SAVER, data).unwrap().source_map.line(0), Some(2));
    }
}

#[test]
fn an_array_survives_every_block_in_either_order() {
    let mut rng = SmallRng::seed_from_u64(2);
    // Runs of rows have their zeros in the same places, and so share their columns.
    let mut row = |at: usize| -> Vec<f64> {
        let is_zero = |column: usize| (at / 3 + column).is_multiple_of(at / 3 % 300 + 1);
        (0..FEATURES).map(|at| if is_zero(at) { 0.0 } else { rng.random() }).collect()
    };
    let rows: Vec<_> = (0..1500).map(&mut row).collect();
    let by_column = (0..FEATURES).flat_map(|column| rows.iter().map(move |row| row[column]));
    let model =
        format!("ovo {FEATURES} 2 linear a 1 b 0\n1 {}0\n", "0.01 -0.01 ".repeat(FEATURES / 2));
    for (order, values) in [("False", rows.concat()), ("True", by_column.collect())] {
        let header = format!(
            "{{'descr': '<f8', 'fortran_order': {order}, 'shape': (1500, {FEATURES}), }}\n"
        );
        let mut file =
            [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        file.extend(values.iter().flat_map(|value| value.to_le_bytes()));
        assert_eq!(points(&load_texts(&model, &file).unwrap()), rows);
        assert_refused(load_texts(&model, &file[..file.len() - 1]), "data", "2399999 of 2400000");
        assert_refused(load_texts(&model, [&file[..], b"x"].concat()), "data", "goes on after");
    }
}
