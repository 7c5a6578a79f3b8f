//! Index bases and the number of features.

use svmcert_formats::IndexBase::{One, Zero};
use svmcert_formats::{IndexBase, ModelInfo, ReadOptions, load, write_model};

use crate::support::*;

/// The text with every `index:` one lower.
fn from_zero(text: &str) -> String {
    let lower = |word: &str| match word.split_once(':') {
        Some((index, value)) => format!("{}:{value}", index.parse::<usize>().unwrap() - 1),
        None => word.to_owned(),
    };
    text.lines()
        .map(|line| line.split(' ').map(lower).collect::<Vec<_>>().join(" ") + "\n")
        .collect()
}

fn to_sparse(csv: &str) -> String {
    let line = |line: &str| {
        let cells = line.split(',').enumerate().filter(|&(index, cell)| index == 0 || cell != "0");
        let word = |(index, cell): (usize, &str)| {
            if index == 0 { cell.to_owned() } else { format!(" {index}:{cell}") }
        };
        cells.map(word).collect::<String>() + "\n"
    };
    csv.lines().map(line).collect()
}

fn bases(index_base: Option<IndexBase>, model_index_base: Option<IndexBase>) -> ReadOptions {
    ReadOptions { index_base, model_index_base, ..ReadOptions::default() }
}

#[test]
fn mixed_bases_are_refused_until_stated() {
    // The digits' first pixel is always zero, so no index 0 gives their base away.
    let digits = (example_text("digits.model"), to_sparse(&example_text("digits-test.csv")));
    for (model, data) in [(fixture_text("multi-rbf.model"), fixture_text("multi.svm")), digits] {
        let expected = predictions(&load_texts(&model, &data).unwrap());
        let (zero_model, zero_data) = (from_zero(&model), from_zero(&data));
        assert_eq!(predictions(&load_texts(&zero_model, &zero_data).unwrap()), expected);
        for (model, data) in [(&model, &zero_data), (&zero_model, &data)] {
            let error = load_texts(model, data).unwrap_err().to_string();
            assert!(error.contains("--index-base"), "{error}");
        }
        let commented = format!("# Generated\n# Column indices are zero-based\n{zero_data}");
        for (model, data, options) in [
            (&model, &zero_data, bases(Some(Zero), None)),
            (&model, &commented, bases(None, None)),
            (&zero_model, &zero_data, bases(Some(Zero), None)),
            (&zero_model, &data, bases(Some(One), Some(Zero))),
        ] {
            assert_eq!(predictions(&load_with(model, data, options).unwrap()), expected);
        }
    }
}

#[test]
fn a_csv_is_matched_to_either_base() {
    let (model, data) = (fixture_text("multi-rbf.model"), fixture_text("multi.csv"));
    let [one, zero] =
        [model.clone(), from_zero(&model)].map(|model| load_texts(model, &data).unwrap());
    assert_eq!((one.index_base, zero.index_base), (Some(One), Some(Zero)));
    assert_eq!(one.models[0].model, zero.models[0].model);

    let (model, data) = (example_text("digits.model"), example_text("digits-test.csv"));
    assert_refused(load_texts(from_zero(&model), &data), "data", "--index-base");
    let stated = load_with(from_zero(&model), &data, bases(Some(Zero), None)).unwrap();
    assert_eq!(stated.models[0].model, load_texts(&model, &data).unwrap().models[0].model);

    // Blank pixels at the end leave the model narrower than the data, as in MNIST.
    let padded = load_texts(&model, data.replace('\n', ",0,0,0\n")).unwrap();
    assert_eq!((padded.data.features(), padded.index_base), (67, Some(One)));
}

#[test]
fn a_few_full_rows_need_no_flag_where_the_model_lacks_its_last_features() {
    let (model, data) = (example_text("digits.model"), example_text("digits-test.csv"));
    let expected = predictions(&load_texts(&model, &data).unwrap());
    let rows: Vec<String> = data.lines().map(|line| format!("{line},0,0,0\n")).collect();
    for (start, count) in (0..60).step_by(3).zip([2, 3, 5, 10].into_iter().cycle()) {
        let inputs = load_texts(&model, rows[start..][..count].concat()).unwrap();
        assert_eq!(predictions(&inputs), expected[start..][..count]);
        let shifted = load_texts(from_zero(&model), rows[start..][..count].concat());
        assert_refused(shifted, "data", "--index-base");
    }
}

#[test]
fn an_exported_models_vectors_show_that_data_counts_from_one() {
    let (model, table) = (example_text("digits.model"), example_text("digits-test.csv"));
    let (original, mut exported) = (load_texts(model, &table).unwrap(), Vec::new());
    // With spare features at the end, the width allows both readings.
    write_model(
        &mut exported,
        &original.models[0].model,
        ModelInfo { features: 70, ..ModelInfo::default() },
    )
    .unwrap();
    let data = to_sparse(&table);
    let inputs = load_texts(&exported, &data).unwrap();
    assert_eq!((inputs.index_base, predictions(&inputs)), (Some(One), predictions(&original)));
    assert_refused(load_texts(&exported, from_zero(&data)), "data", "--index-base");
}

#[test]
fn a_shift_that_fits_a_dense_model_a_little_better_is_not_trusted() {
    // The model's vectors use features 0 to 3. These samples count from 0 and are of a rare kind,
    // so that reading them from 1 would cut the misfit from 6 to 4.
    let vectors = "1 1 1 1 0 0 0 0 0 0\n".repeat(40);
    let model = format!("ovo 10 2\nrbf 1\na 20\nb 20\n{}\n{vectors}0\n", "1 ".repeat(40));
    let data = "a 2:1 3:1 4:1 6:1 7:1 8:1\n".repeat(40);
    assert_refused(load_texts(&model, &data), "data", "--index-base");
    let usual = load_texts(&model, "a 1:1 2:1 3:1 4:1\n".repeat(40)).unwrap();
    assert_eq!(usual.index_base, Some(One));
}

#[test]
fn a_wrong_dimension_is_refused() {
    let model = fixture_text("multi-rbf.model");
    assert_refused(load_texts(&model, "7,1,3\n"), "model, line 10", "needs 4 features");
    assert_refused(load_texts(&model, "7,1,3,2\n"), "data, line 1", "--label-column none");
    assert_refused(load_texts(&model, "7,1,3,2,5,4\n"), "data", "the data has 5 features");
    assert_refused(load_with(&model, "7 0:1\n", bases(Some(One), None)), "data, line 1", "index 0");
}

#[test]
fn the_number_of_features_is_the_largest_index_unless_stated() {
    let models = [fixture("zero-linear.model"), fixture("multi-rbf.model")];
    let features = |features| {
        let options = ReadOptions { features, ..bases(Some(One), None) };
        load(&models, fixture("zero.svm"), &options).map(|inputs| inputs.data.features())
    };
    assert_eq!((features(None).unwrap(), features(Some(9)).unwrap()), (4, 9));
    assert_refused(features(Some(3)), "multi-rbf.model, line 10", "--features has 3");
    assert!(features(Some(usize::MAX)).is_err());
}

#[test]
fn wide_data_stays_sparse() {
    let inputs =
        load_texts(fixture_text("zero-linear.model"), "3 1:1 50000:2\n".repeat(1000)).unwrap();
    assert_eq!((inputs.data.features(), inputs.data.points().entries()), (50_000, 2000));
}
