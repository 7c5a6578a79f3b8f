//! Regressors as the real tools wrote and ran them, and their targets.

use svmcert_common::Output;
use svmcert_formats::{
    Error, Inputs, LabelColumn, ModelInfo, ReadOptions, Scale, load, write_model,
};

use crate::support::*;

/// y = 2 x1 − x2 + 3
const PLANE: &str = "solver_type L2R_L2LOSS_SVR\nnr_class 2\nnr_feature 2\nbias 1\nw\n2\n-1\n3\n";

fn load_kind(name: &str, options: ReadOptions) -> Result<Inputs, Error> {
    let scale = Some(fixture(&format!("regressors/{name}.scale"))).filter(|path| path.exists());
    // A model with no vectors does not show that every column is a feature.
    let label_column = (name == "constant-svr").then_some(LabelColumn::Absent);
    let scale = options.scale.or(scale.map(Into::into));
    let options = ReadOptions { scale, label_column, ..options };
    load(&[fixture(&format!("regressors/{name}.model"))], fixture("runtimes/points.csv"), &options)
}

fn outputs(inputs: &Inputs) -> Vec<Output> {
    let evaluator = evaluator(inputs);
    points(inputs).iter().map(|point| evaluator.output(point)).collect()
}

#[test]
fn every_kind_predicts_as_its_runtime_did_and_survives_the_model_file() {
    let expected = fixture_text("regressors/expected.txt");
    assert!(expected.lines().count() > 15);
    for (name, numbers) in expected.lines().map(|line| line.split_once(' ').unwrap()) {
        let numbers: Vec<f64> = numbers.split(' ').map(|word| word.parse().unwrap()).collect();
        let inputs = load_kind(name, ReadOptions::default()).unwrap_or_else(|e| panic!("{e}"));
        for (ours, &theirs) in outputs(&inputs).iter().zip(&numbers[1..]) {
            assert!((ours.value - theirs).abs() < numbers[0], "{name}: {ours:?}, {theirs}");
            assert!((ours.low..=ours.high).contains(&theirs), "{name}: {ours:?}, {theirs}");
            assert!(ours.high - ours.low < 1e3 * numbers[0], "{name}: {ours:?}");
        }
        let (mut file, model) = (Vec::new(), &inputs.models[0].model);
        write_model(
            &mut file,
            model,
            ModelInfo { features: 4, probabilities: Some(false), ..ModelInfo::default() },
        )
        .unwrap();
        let again = load_texts(file, fixture_bytes("runtimes/points.csv")).unwrap();
        assert_eq!(again.models[0].model, *model, "{name}");
    }
}

#[test]
fn the_targets_scale_from_e1071_is_never_left_out() {
    let folder = tempfile::tempdir().unwrap();
    let moved = write(&folder, "features.txt", fixture_bytes("regressors/e1071.scale"));
    let apart = ReadOptions { scale: Some(Scale::File(moved)), ..ReadOptions::default() };
    assert_refused(load_kind("e1071", apart.clone()), "e1071.model", "--target-scale");
    let target_scale = Some(fixture("regressors/e1071.yscale"));
    let named = load_kind("e1071", ReadOptions { target_scale: target_scale.clone(), ..apart });
    assert_eq!(outputs(&named.unwrap()), outputs(&load_kind("e1071", Default::default()).unwrap()));
    let needless = ReadOptions { target_scale, ..ReadOptions::default() };
    assert_refused(load_kind("scaled-svr", needless), "scaled-svr.model", "for an e1071 regressor");
}

#[test]
fn a_table_must_show_which_column_has_the_targets() {
    let targets = |table: &str| load_texts(PLANE, table).map(|inputs| labels(&inputs).join(" "));
    assert_eq!(targets("a,b,target\n1,2,3.5\n2,1,6\n").unwrap(), "3.5 6");
    assert_eq!(targets("y;a;b\n3,5;1;2\n6;2;1\n").unwrap(), "3.5 6");
    assert_eq!(targets("a,b\n1,2\n2,1\n").unwrap(), " ");
    assert_refused(targets("1,2,3.5\n2,1,6\n"), "data, line 1", "--label-column");
    assert_refused(targets("a,b,price\n1,2,3.5\n2,1,6\n"), "data, line 2", "--label-column");
    let last = ReadOptions { label_column: Some(LabelColumn::Last), ..ReadOptions::default() };
    assert_eq!(labels(&load_with(PLANE, "1,2,3.5\n2,1,6\n", last).unwrap()), ["3.5", "6"]);
    assert_refused(targets("a,b,y\n1,2,3.5\n2,1,NA\n"), "data, line 3", "--skip-incomplete");
    assert_refused(targets("3 1:1 2:2\nnan 1:2 2:1\n"), "data, line 2", "as the target");
}

#[test]
fn targets_show_shifted_features_and_other_units() {
    let rows = |base: usize, unit: f64| -> String {
        let row = |k: usize| {
            let (a, b) = ((k % 7) as f64, (k % 5 + 1) as f64);
            format!("{} {base}:{} {}:{}\n", 2.0 * a - b + 3.0, a * unit, base + 1, b * unit)
        };
        (0..35).map(row).collect()
    };
    assert!(load_texts(PLANE, rows(1, 1.0)).is_ok());
    assert_refused(load_texts(PLANE, rows(1, 100.0)), "data", "--scale");
    // Counted from 0, with a first feature that is always zero.
    let wider = PLANE.replace("nr_feature 2", "nr_feature 3").replace("w\n", "w\n0\n");
    assert!(load_texts(&wider, rows(2, 1.0)).is_ok());
    assert_refused(load_texts(&wider, rows(1, 1.0)), "data", "--index-base");
}

#[test]
fn a_score_has_the_sign_that_its_library_gives_it() {
    // LIBLINEAR's is high for the first label in the file, and scikit-learn's for the second class.
    for (name, positive) in [
        ("liblinear-binary", "7"),
        ("libsvm-one-class", "1"),
        ("onnx-binary", "1"),
        ("onnx-linear-svc-binary", "1"),
        ("onnx-one-class", "1"),
    ] {
        let model = fixture(&format!("runtimes/{name}.model"));
        let mut inputs =
            load(&[model], fixture("runtimes/points.csv"), &Default::default()).unwrap();
        let labels = predictions(&inputs);
        let named = &mut inputs.models[0];
        named.model = named.for_scores().score_of(named.positive_score()).unwrap().into();
        assert_eq!(inputs.models[0].model.classes()[0], positive);
        for (output, label) in outputs(&inputs).iter().zip(labels) {
            assert_eq!(output.value > 0.0, label == positive, "{name}");
        }
    }
}
