//! Cells, rows and names that look alike, and that a model tells apart.

use svmcert_common::MISSING;
use svmcert_formats::{Error, Inputs, ReadOptions, RegionOptions, Scale, load};

use crate::support::*;

fn options() -> ReadOptions {
    ReadOptions { scale: Some(Scale::Identity), ..ReadOptions::default() }
}

fn stored(model: &str, data: &str, options: &ReadOptions) -> Result<Inputs, Error> {
    let path = |name: &str| fixture(&format!("spellings/{name}"));
    load(&[path(&format!("{model}.onnx"))], path(data), options)
}

fn written(model: &str, text: &str) -> Result<Inputs, Error> {
    load_with(fixture_bytes(&format!("spellings/{model}.onnx")), text, options())
}

/// The second column, with None for a missing value.
fn categories(inputs: &Inputs) -> Vec<Option<&str>> {
    let name = |code: f64| (code != MISSING).then(|| &*inputs.fields[1].categories[code as usize]);
    points(inputs).iter().map(|point| name(point[1])).collect()
}

#[test]
fn parquets_text_predicts_as_onnxruntime_did() {
    let expected = fixture_text("spellings/expected.txt");
    assert_eq!(expected.lines().count(), 8);
    for (name, labels) in expected.lines().map(|line| line.split_once(' ').unwrap()) {
        if name != "none" {
            let inputs = stored(name, "rows.parquet", &options()).unwrap();
            assert_eq!(predictions(&inputs).join(" "), labels, "{name}");
        }
    }
}

#[test]
fn a_gap_is_refused_where_the_graph_knows_none() {
    let words = "column 9 (`none`): the value is missing, which the model may or may not see as";
    assert_refused(
        stored("none", "rows.parquet", &options()),
        "rows.parquet: row 2, from 0",
        words,
    );
    assert_refused(written("none", "x,none\n0,b\n1,\n"), "data, line 3", "category `None`");
    let skipping = ReadOptions { skip_incomplete: true, ..options() };
    assert_eq!(stored("none", "rows.parquet", &skipping).unwrap().row_labels.skipped, [2]);
    assert_eq!(predictions(&written("none", "x,none\n0,None\n").unwrap()), ["1"]);
}

#[test]
fn a_text_file_is_refused_where_a_cell_nearly_matches() {
    for (name, cell, other) in [
        ("version", "1.10", "the model's `1.1`"),
        ("truth", "1", "the model's `true`"),
        ("truth", "TRUE", "the model's `true`"),
        ("padded", "a ", "the model's `a`"),
        ("padded", " a", "the model's `a`"),
        ("padded", "\"a \"", "the model's `a`"),
        ("padded", "NA ", "a missing value"),
    ] {
        let result = written(name, &format!("x,{name}\n0,b\n1,{cell}\n"));
        assert_refused(result, "data, line 3", &format!("may be {other} or a new category"));
    }
    let result = stored("padded", "padded.xlsx", &options());
    assert_refused(result, "padded.xlsx, line 3", "column 2 (`padded`): `a ` may be");
}

#[test]
fn a_text_file_keeps_what_is_plainly_another_category() {
    for (name, cell, expected) in [
        ("serial", "12345678901234568", Some("12345678901234568")),
        ("word", "none", Some("none")),
        ("word", "None", None),
        ("word", "?", None),
        ("word", "", None),
        ("empty", "", Some("")),
    ] {
        let inputs = written(name, &format!("x,{name}\n0,b\n1,{cell}\n")).unwrap();
        assert_eq!(categories(&inputs), [Some("b"), expected], "{name} {cell}");
    }
}

#[test]
fn a_space_after_every_separator_is_part_of_it() {
    let text = "x, padded\n0, a\n1, ?\n0, \"b\"\n";
    assert_eq!(categories(&written("padded", text).unwrap()), [Some("a"), None, Some("b")]);
    let text = "x, padded\n0, a\n0,\"b\"\n";
    assert_eq!(categories(&written("padded", text).unwrap()), [Some("a"), Some("b")]);
    // As pandas reads such a file by default.
    let model = fixture_text("tables/staff.svmcert").replace("\"clerk\"", "\" clerk\"");
    let text = "age, income, sex, job, region, remote, left\n30, 50, male, clerk, EU, 0, no\n";
    let inputs = load_texts(model, text).unwrap();
    assert_eq!(inputs.fields[3].show(inputs.data.point(0)[3]), " clerk");
}

#[test]
fn categories_that_are_numbers_match_by_value() {
    let model = fixture_text("tables/staff.svmcert")
        .replace("\"clerk\",\"sales, retail\"]", "\"2\",\"3\"],\"is_numeric\":true");
    let text = "age,income,sex,job,region,remote,left\n30,50,male, 2.0,EU,0,no\n";
    assert_eq!(load_texts(model, text).unwrap().data.point(0)[3], 2.0);
}

#[test]
fn an_empty_row_is_a_sample_only_where_it_can_be_one() {
    let inputs = written("word", "x,word\n,\n0,b\n\n,\n1,c\n").unwrap();
    assert_eq!(categories(&inputs), [None, Some("b"), None, Some("c")]);
    assert!(inputs.data.point(2)[0] == MISSING && inputs.warnings.is_empty());
    assert_eq!(inputs.source_map.line(2), Some(5));
    let inputs = stored("word", "gap.xlsx", &options()).unwrap();
    assert_eq!(categories(&inputs), [Some("nan"), None, Some("none")]);
    for (model, text) in [
        ("word", "x,word\n0,b\n1,c\n,\n"),
        ("word", "x,word,label\n0,b,0\n,,\n1,c,0\n"),
        ("rate", "rate,z\n0,0\n,\n1,0\n"),
    ] {
        let inputs = written(model, text).unwrap();
        assert_eq!(points(&inputs).len(), 2, "{text}");
        assert!(inputs.warnings[0].contains("1 empty row"), "{text}");
    }
}

#[test]
fn empty_rows_keep_their_places_across_chunks() {
    let run = format!("0,b\n{}", ",\n".repeat(150_000));
    let inputs = written("word", &format!("x,word\n{run}1,c\n{run}")).unwrap();
    assert_eq!(inputs.data.points().len(), 150_003);
    assert_eq!([150_000, 150_001].map(|row| inputs.data.point(row)[0]), [MISSING, 1.0]);
}

#[test]
fn an_exact_name_beats_a_loose_one() {
    for text in ["rate,z,rate %\n1,0,100\n", "rate,z,rate %\n1,0,high\n", "rate,z\n1,0\n"] {
        let mut inputs = written("rate", text).unwrap();
        let vary = Some("rate=5".parse().unwrap());
        let region = inputs.read_region(&RegionOptions { vary, ..RegionOptions::default() });
        assert_eq!(region.unwrap().scale.unwrap()[..2], [5.0, 0.0], "{text}");
        assert_eq!(predictions(&inputs), ["1"]);
    }
}
