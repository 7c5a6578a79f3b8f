//! Tables with categories, booleans and gaps, against a scikit-learn pipeline's own predictions.

use rand::prelude::*;
use rand::rngs::SmallRng;
use svmcert_common::MISSING;
use svmcert_formats::{Error, Inputs, ReadOptions, RegionOptions, load, read_weights};

use crate::support::*;

const HEADER: &str = "age,income,sex,job,region,remote,left\n";

fn staff(data: &str, options: ReadOptions) -> Result<Inputs, Error> {
    load(&[fixture("tables/staff.svmcert")], fixture(&format!("tables/{data}")), &options)
}

fn with_rows(rows: impl AsRef<[u8]>, options: ReadOptions) -> Result<Inputs, Error> {
    let data = [HEADER.as_bytes(), rows.as_ref()].concat();
    load_with(fixture_bytes("tables/staff.svmcert"), data, options)
}

fn shown(inputs: &Inputs, row: u32) -> String {
    let cells = inputs.fields.iter().zip(inputs.data.point(row));
    cells.map(|(field, value)| field.show(value)).collect::<Vec<_>>().join("|")
}

fn skipping() -> ReadOptions {
    ReadOptions { skip_incomplete: true, ..ReadOptions::default() }
}

#[test]
fn every_format_gives_the_pipelines_predictions() {
    let expected = fixture_text("tables/expected.csv");
    let expected: Vec<_> = expected.lines().skip(1).flat_map(|row| row.split(',').next()).collect();
    let options = ReadOptions {
        id_column: Some("Staff No".into()),
        group_by: Some("job".into()),
        ..ReadOptions::default()
    };
    let plain = staff("staff.csv", options.clone()).unwrap();
    assert!(plain.row_labels.ids.as_ref().unwrap().values.iter().all(|id| id.len() == 5));
    assert_eq!(plain.row_labels.groups.as_ref().unwrap().values[5], "astronaut");
    for data in
        ["staff.csv", "european.csv", "staff.parquet", "types.parquet", "staff.xlsx", "merged.xlsx"]
    {
        let inputs = staff(data, options.clone()).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(predictions(&inputs), expected, "{data}");
        assert_eq!((labels(&inputs), &inputs.row_labels), (labels(&plain), &plain.row_labels));
    }
}

#[test]
fn parquets_own_types_keep_their_text() {
    for (column, second) in [
        ("badge", "9223372036854775809"),
        ("bonus", "-1.25"),
        ("hired", "2020-01-02"),
        ("seen", "2024-05-06 07:08:01"),
        ("key", "00000000-0000-0000-0000-000000000001"),
    ] {
        let options = ReadOptions { id_column: Some(column.into()), ..ReadOptions::default() };
        assert_eq!(
            staff("types.parquet", options).unwrap().row_labels.ids.unwrap().values[1],
            second
        );
    }
}

#[test]
fn a_workbook_with_several_tables_asks_for_the_sheet() {
    let sheet = |name: &str| ReadOptions { sheet: Some(name.into()), ..ReadOptions::default() };
    let result = staff("sheets.xlsx", ReadOptions::default());
    assert_refused(result, "sheets.xlsx", "--sheet NAME to choose among the sheets `Gaps`, `All");
    assert_eq!(staff("sheets.xlsx", sheet("all staff")).unwrap().data.points().len(), 40);
    assert_refused(staff("sheets.xlsx", sheet("Gaps")), "sheets.xlsx, line 4", "column 2 (`age`)");
}

#[test]
fn a_formula_with_no_stored_value_is_no_gap() {
    let result = staff("formula.xlsx", ReadOptions::default());
    assert_refused(result, "formula.xlsx, line 2", "column 3: its formula has no stored value");
}

#[test]
fn labels_and_radii_may_be_parquet_or_a_workbook() {
    let plain = staff("staff.csv", ReadOptions::default()).unwrap();
    for format in ["parquet", "xlsx"] {
        let file = |name: &str| Some(fixture(&format!("tables/{name}.{format}")));
        let options = ReadOptions { labels: file("labels"), ..ReadOptions::default() };
        let mut inputs = staff("staff.csv", options).unwrap();
        assert_eq!(labels(&inputs), labels(&plain));
        let options = RegionOptions { feature_radii: file("radii"), ..RegionOptions::default() };
        let radii = inputs.read_region(&options).unwrap().scale.unwrap();
        assert_eq!(radii[..6], [1.0, 2.5, 0.0, 0.0, 0.0, 0.0]);
    }
}

#[test]
fn parquets_heading_is_no_weight() {
    assert_eq!(read_weights(&fixture("tables/weights.parquet"), None).unwrap().0, [2.0, 0.5]);
}

#[test]
fn an_accent_apart_from_its_letter_shows_in_a_message() {
    let inputs = with_rows("30,1,male,Ba\u{308}cker,EU,0,no\n", ReadOptions::default()).unwrap();
    assert!(inputs.warnings[0].ends_with(r"unknown: `Ba\u{308}cker`"), "{:?}", inputs.warnings);
}

#[test]
fn words_for_gaps_are_missing_unless_the_model_knows_them() {
    for gap in ["", "NA", "n/a", "NaN", "?", "NULL", "None", "<NA>", "#N/A", "\\N", "\" \""] {
        let inputs = with_rows(format!("30,{gap},male,clerk,NA,TRUE,no\n"), skipping()).unwrap();
        assert_eq!(shown(&inputs, 0), "30||male|clerk|NA|1", "{gap}");
        assert!(inputs.data.point(0)[1] == MISSING && inputs.row_labels.skipped.is_empty());
    }
}

#[test]
fn incomplete_rows_are_refused_or_skipped() {
    let whole = "30,50.5,male,clerk,EU,false,no\n";
    for (row, words) in [
        ("?,50.5,male,clerk,EU,0,no\n", "column 1 (`age`): the value is missing"),
        ("30,50.5,NA,clerk,EU,0,no\n", "column 3 (`sex`): the value is missing"),
        ("30,50.5,male,clerk,EU,0,\n", "column 7 (`left`): expected a label"),
    ] {
        let rows = [whole, row, whole].concat();
        assert_refused(with_rows(&rows, ReadOptions::default()), "data, line 3", words);
        assert_refused(
            with_rows(&rows, ReadOptions::default()),
            "data, line 3",
            "--skip-incomplete",
        );
        let inputs = with_rows(&rows, skipping()).unwrap();
        assert_eq!((inputs.data.points().len(), &inputs.row_labels.skipped[..]), (3, &[1][..]));
    }
    assert_refused(with_rows(",1,male,clerk,EU,0,no\n", skipping()), "data", "every row lacks");
    assert!(!with_rows("30,1,male,clerk,EU,0,?\n", skipping()).unwrap().data.has_labels());
}

#[test]
fn a_wrong_cell_names_its_line_its_column_and_the_way_out() {
    for (row, words) in [
        (&b"30,1,other,clerk,EU,0,no"[..], "column 3 (`sex`): the model has no category `other`"),
        (b"30,1,male,B\xe4cker,EU,0,no", "not valid UTF-8"),
        (b"thirty,1,male,clerk,EU,0,no", "column 1 (`age`): expected a number, found `thirty`"),
        (b"30,inf,male,clerk,EU,0,no", "a finite number"),
        (b"30,5", "expected 7 cells, found 2"),
    ] {
        let rows = [b"30,1,MALE,\"a\nb\",eu,0,no\n", row].concat();
        assert_refused(with_rows(rows, skipping()), "data, line 4", words);
    }
}

#[test]
fn letter_case_counts_only_where_the_encoder_takes_any_text() {
    let inputs = with_rows("30,1,MALE,Clerk,eu,0,no\n", ReadOptions::default()).unwrap();
    assert_eq!(shown(&inputs, 0), "30|1|male|Clerk|EU|0");
}

#[test]
fn a_table_with_no_header_is_taken_in_the_models_order() {
    let data = "30,50.5,male,clerk,EU,True,,no\n41,,female,Bäcker,NA,False,x,yes\n";
    let inputs = load_texts(fixture_bytes("tables/staff.svmcert"), data).unwrap();
    assert_eq!(
        (shown(&inputs, 1), labels(&inputs)),
        ("41||female|Bäcker|NA|0|".into(), vec!["no", "yes"])
    );
}

#[test]
fn models_that_number_their_categories_differently_cannot_share_a_run() {
    let models = ["staff", "next"].map(|name| fixture(&format!("tables/{name}.svmcert")));
    let result = load(&models, fixture("tables/staff.csv"), &ReadOptions::default());
    assert!(result.unwrap_err().to_string().contains("different categories in column `job`"));
}

/// Long enough for several batches, whose ends then fall within quotes.
#[test]
fn any_text_in_a_quoted_cell_is_read_back() {
    let mut rng = SmallRng::seed_from_u64(7);
    let parts = ["\n", "\r\n", "\"", ",", "\n#", "\n1,2,cat,x\n", "0123456789 abcdefghij"];
    let mut note = || -> String { (0..150).map(|_| *parts.choose(&mut rng).unwrap()).collect() };
    let notes: Vec<String> = (0..3000).map(|_| format!("a{}z", note())).collect();
    let row =
        |(at, note): (usize, &String)| format!("{at},0.5,dog,\"{}\"\n", note.replace('"', "\"\""));
    let text: String = notes.iter().enumerate().map(row).collect();
    let options = ReadOptions { id_column: Some("note".into()), ..ReadOptions::default() };
    let options = ReadOptions { scale: Some(svmcert_formats::Scale::Identity), ..options };
    let inputs = load_with(SAVER, format!("u,v,label,note\n{text}"), options).unwrap();
    assert!(inputs.row_labels.ids.as_ref().unwrap().values == notes);
    let breaks: usize = notes[..2999].iter().map(|note| note.matches('\n').count() + 1).sum();
    assert_eq!(inputs.source_map.line(2999), Some(breaks as u64 + 2));
}
