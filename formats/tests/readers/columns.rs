//! Tables from pandas and R: which column is which, and labels in a file of their own.

use svmcert_formats::{HasHeader, LabelColumn, ReadOptions, Scale};

use crate::support::*;

const LABELLED: [&str; 14] = [
    "pandas.xlsx",
    "pandas.parquet",
    "pandas-index.csv",
    "pandas-plain.csv",
    "pandas-bare.tsv",
    "pandas-european.csv",
    "pandas-utf16.tsv",
    "pandas-labels-first.csv",
    "pandas-reset.csv",
    "pandas-twice.csv",
    "r.csv",
    "r-european.csv",
    "r-table.txt",
    "r-table.tsv",
];

fn label_column(text: &str) -> ReadOptions {
    ReadOptions { label_column: Some(text.parse().unwrap()), ..ReadOptions::default() }
}

#[test]
fn every_saved_table_gives_the_same_samples() {
    let (expected, names) = saved_samples();
    let by_position = ["libsvm-rbf", "onnx-rbf"].map(|model| (model, "pandas-numbered.csv"));
    let all =
        ["libsvm-rbf", "onnx-rbf", "onnx-frame"].map(|model| LABELLED.map(|data| (model, data)));
    for (model, data) in all.concat().into_iter().chain(by_position) {
        let inputs = load_saved(model, data, ReadOptions::default())
            .unwrap_or_else(|e| panic!("{model}: {e}"));
        assert_eq!(points(&inputs), expected, "{model} {data}");
        assert_eq!(labels(&inputs), names, "{model} {data}");
    }
}

#[test]
fn labels_may_be_absent_or_in_their_own_file() {
    let (expected, names) = saved_samples();
    for data in
        ["index.csv", "numbered.csv", "savetxt.txt", "c.npy"].map(|end| format!("unlabelled-{end}"))
    {
        let inputs = load_saved("libsvm-rbf", &data, ReadOptions::default()).unwrap();
        assert_eq!(
            (points(&inputs), inputs.data.has_labels()),
            (expected.clone(), false),
            "{data}"
        );
        for file in ["index.csv", "plain.csv", "bare.txt", "r.csv", "unicode.npy", "bytes.npy"] {
            let options = ReadOptions {
                labels: Some(fixture(&format!("data/labels-{file}"))),
                ..ReadOptions::default()
            };
            assert_eq!(labels(&load_saved("libsvm-rbf", &data, options).unwrap()), names, "{file}");
        }
    }
    let options =
        ReadOptions { labels: Some(fixture("data/labels-bare.txt")), ..ReadOptions::default() };
    assert_refused(load_with(SAVER, "0.5,1\n", options), "labels-bare.txt", "expected 1 labels");
}

#[test]
fn columns_are_matched_by_name() {
    for model in ["onnx-frame", "onnx-columns"] {
        let [plain, shuffled] = ["pandas-plain.csv", "shuffled.csv"]
            .map(|data| load_saved(model, data, ReadOptions::default()).unwrap());
        assert_eq!(labels(&shuffled), labels(&plain));
        for (plain_point, point) in points(&plain).iter().zip(points(&shuffled)) {
            assert_eq!(point, [3, 0, 2, 1].map(|feature| plain_point[feature]));
            assert_eq!(evaluator(&shuffled).scores(&point), evaluator(&plain).scores(plain_point));
        }
    }
    let model = fixture_bytes("runtimes/onnx-frame.model");
    let unknown = fixture_text("data/pandas-plain.csv").replacen("oak", "yew", 1);
    assert_eq!(labels(&load_texts(&model, unknown).unwrap())[0], "yew");
    let renamed = fixture_text("data/pandas-plain.csv").replace("Mass", "weight");
    assert_refused(load_texts(model, renamed), "data, line 2", "feature `Mass`");
}

#[test]
fn a_missing_value_names_its_row_and_column() {
    let result = load_saved("onnx-rbf", "refused-missing.csv", ReadOptions::default());
    assert_refused(
        result,
        "refused-missing.csv, line 3",
        "column 4 (`Mass`): the value is missing",
    );
}

#[test]
fn each_ambiguity_names_the_option_that_settles_it() {
    let model = fixture_text("zero-linear.model");
    let header = |header| ReadOptions { header: Some(header), ..label_column("first") };
    let ignore =
        |name: &str| ReadOptions { ignore_columns: vec![name.into()], ..ReadOptions::default() };
    for (text, flag, options, first_point, first_label) in [
        ("3,8\n8,3\n", "--label-column", label_column("last"), &[3.0][..], "8"),
        ("a,b\n3,8\n8,3\n", "--label-column", label_column("A"), &[8.0], "3"),
        ("3\n8\n", "--label-column none", label_column("none"), &[3.0], ""),
        ("0,5\n0,6\n", "--label-column", label_column("none"), &[0.0, 5.0], ""),
        ("0,3,0\n1,8,0\n2,8,0\n", "--ignore-columns 1", ignore("1"), &[0.0], "3"),
        ("0,1,2\n3,5,0\n8,6,0\n", "--header", header(HasHeader::Yes), &[5.0, 0.0], "3"),
        ("0,1,2\n3,5,0\n8,6,0\n", "--header", header(HasHeader::No), &[1.0, 2.0], "0"),
    ] {
        let error = load_texts(&model, text).expect_err(text).to_string();
        assert!(error.contains(flag), "{text}: {error}");
        let options = ReadOptions { features: Some(first_point.len()), ..options };
        let inputs = load_with(&model, text, options).unwrap();
        assert_eq!((&points(&inputs)[0][..], labels(&inputs)[0]), (first_point, first_label));
    }
    assert_eq!("NONE".parse(), Ok(LabelColumn::Absent));
    assert_refused(load_with(&model, "a,b\n3,1\n", label_column("c")), "data, line 2", "`c`");
}

#[test]
fn scikit_learns_sparse_files_count_from_zero() {
    let inputs = load_saved("onnx-rbf", "from-zero.svm", ReadOptions::default()).unwrap();
    assert_eq!(points(&inputs), saved_samples().0);
}

#[test]
fn a_header_that_would_be_missed_is_refused() {
    let model = fixture_bytes("runtimes/onnx-frame.model");
    let commented = "# depth,width (cm),Mass,2nd\n1.5,2.5,3.5,4.5\n";
    assert_refused(load_texts(model, commented), "data, line 1", "a header without `#`");
    let wavelengths = "label,400,410\ncat,0.5,1.5\ndog,1.5,0.5\n";
    assert_refused(load_texts(SAVER, wavelengths), "data, line 1", "--header");
}

#[test]
fn an_index_base_does_not_shift_a_liblinear_model() {
    let model = fixture_bytes("runtimes/liblinear-bias.model");
    let read = |index_base| {
        let options = ReadOptions { index_base, features: Some(5), ..label_column("none") };
        load_with(&model, "0.5,1.5,2.5,3.5,4.5\n", options).unwrap().models.remove(0).model
    };
    assert_eq!(read(Some(svmcert_formats::IndexBase::Zero)), read(None));
}

/// The classes are 0 and 1.
fn two_features() -> String {
    SAVER.replace("cat", "0").replace("dog", "1")
}

#[test]
fn the_only_column_that_can_be_the_labels_is_taken() {
    for (text, expected) in [
        ("1.5,2,0\n0.5,1,0\n", ["0", "0"]),
        ("7,2,1\n0,1,0\n", ["1", "0"]),
        ("u,v,left\ntrue,2,1\nfalse,1,0\n", ["1", "0"]),
        ("u,v,label\n1,2,True\n0,1,False\n", ["1", "0"]),
    ] {
        let inputs = load_texts(two_features(), text).unwrap_or_else(|e| panic!("{text}: {e}"));
        assert_eq!((labels(&inputs), points(&inputs)[1][1]), (expected.into(), 1.0), "{text}");
    }
    assert_eq!(labels(&load_texts(SAVER, "5,dog,1\n6,cat,0\n").unwrap()), ["dog", "cat"]);
    // The first column may have the labels, of which the model knows only two.
    let several = "0,2,1\n1,1,0\n7,1,0\n";
    assert_refused(load_texts(two_features(), several), "data, line 1", "--label-column");
}

#[test]
fn a_table_that_is_sorted_by_class_reads_like_any_other() {
    let options = || ReadOptions { scale: Some(Scale::Identity), ..ReadOptions::default() };
    for (first, rows) in [("0.5", 60), ("5", 5_000), ("0", 200_000)] {
        let text = format!("{first},3,0\n").repeat(rows) + "7,3,1\n";
        let inputs = load_with(two_features(), text, options()).unwrap();
        assert_eq!((inputs.data.point(rows as u32), labels(&inputs)[rows]), (vec![7.0, 3.0], "1"));
    }
}

#[test]
fn a_column_of_ids_or_text_is_named_with_its_option() {
    for (text, place, words, column) in [
        ("site,u,v,label\nnorth,2,1,1\nsouth,1,3,0\n", "data, line 2", "`north`", "site"),
        ("AAT_X,2,1,1\nACE_Y,1,3,0\n", "data, line 1", "it holds text", "1"),
        ("u,site no,v,y\n0.5,north,1,1\n1,south,3,0\n", "data, line 2", "(`site no`)", "2"),
        ("case_no,u,v,label\n907,2,1,1\n412,1,3,0\n", "data", "is an id", "case_no"),
    ] {
        assert_refused(load_texts(two_features(), text), place, words);
        assert_refused(load_texts(two_features(), text), place, &format!("--id-column {column} "));
        let options = ReadOptions { id_column: Some(column.into()), ..ReadOptions::default() };
        let inputs = load_with(two_features(), text, options).unwrap();
        assert_eq!((inputs.data.point(1), labels(&inputs)), (vec![1.0, 3.0], vec!["1", "0"]));
    }
}

#[test]
fn the_support_vectors_show_which_end_is_a_feature() {
    let vectors: String =
        (1..=10).map(|k| format!("{} 1:{} 2:0.{k}1\n", k % 2 * 2 - 1, k % 2)).collect();
    let model = "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 10\nrho 0\nlabel 0 1\n\
        nr_sv 5 5\nSV\n"
        .to_owned()
        + &vectors;
    let row = |k: usize| format!("{},0.5,{}\n", k % 2, k / 50);
    let inputs = load_texts(&model, (0..100).map(row).collect::<String>()).unwrap();
    assert_eq!((inputs.data.point(1), labels(&inputs)[1]), (vec![1.0, 0.5], "0"));
    assert_refused(load_texts(&model, row(1) + &row(50)), "data, line 1", "--label-column");
}
