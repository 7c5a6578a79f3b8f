//! ONNX, LIBLINEAR, one-class and scaled models, as the real tools wrote and ran them.

use svmcert_common::{Runtime, Step};
use svmcert_formats::{Error, Inputs, ReadOptions, load};

use crate::support::*;

fn scaled(name: &str) -> ReadOptions {
    let scale = Some(fixture(&format!("runtimes/{name}.scale")))
        .filter(|path| path.exists())
        .map(Into::into);
    ReadOptions { scale, ..ReadOptions::default() }
}

fn load_kind(name: &str, options: ReadOptions) -> Result<Inputs, Error> {
    load(&[fixture(&format!("runtimes/{name}.model"))], fixture("runtimes/points.csv"), &options)
}

#[test]
fn every_kind_predicts_as_its_runtime_did() {
    let expected = fixture_text("runtimes/expected.txt");
    assert!(expected.lines().count() > 25);
    for (name, labels) in expected.lines().map(|line| line.split_once(' ').unwrap()) {
        let inputs = load_kind(name, scaled(name)).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(predictions(&inputs).join(" "), labels, "{name}");
    }
}

#[test]
fn encoders_and_imputers_predict_as_onnxruntime_did() {
    let expected = fixture_text("encoders/expected.txt");
    assert!(expected.lines().count() > 10);
    for (name, labels) in expected.lines().map(|line| line.split_once(' ').unwrap()) {
        let model = [fixture(&format!("encoders/{name}.onnx"))];
        let inputs = load(&model, fixture("encoders/rows.csv"), &ReadOptions::default());
        let inputs = inputs.unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(predictions(&inputs).join(" "), labels, "{name}");
    }
}

#[test]
fn steps_repeat_the_runtimes_rounding() {
    let parts = |name| load_kind(name, scaled(name)).unwrap().models[0].model.parts().clone();
    let (onnx, libsvm) = (parts("onnx-frame"), parts("scaled-libsvm"));
    use Step::*;
    assert!(matches!(
        onnx.pipeline.unwrap().steps[..],
        [RoundToSingle, Add(_), RoundToSingle, Multiply(_), RoundToSingle]
    ));
    assert!(matches!(
        libsvm.pipeline.unwrap().steps[..],
        [Add(_), Multiply(_), Divide(_), Add(_), RoundToDigits(6)]
    ));
    // With no gaps in the data, an imputer leaves the model and its hash as they were without one.
    assert_eq!(parts("onnx-scalers").pipeline.unwrap().lookups, []);
    assert_eq!(onnx.runtime, Runtime::SingleWithDoubleSums);
    for name in ["onnx-one-class", "onnx-linear-svc"] {
        assert_eq!(parts(name).runtime, Runtime::Single);
    }
}

#[test]
fn what_is_not_modelled_is_refused_by_name() {
    for (name, words) in [
        ("one-vs-rest", "OneVsRestClassifier, which is not read from ONNX"),
        ("calibrated", "CalibratedClassifierCV"),
        ("normalizer", "Normalizer"),
        ("projections", "of type `MatMul`: a second projection"),
        ("pickle", "pickle"),
        ("factor", "e1071 leaves out factors"),
    ] {
        let name = format!("refused-{name}");
        let error = load_kind(&name, scaled(&name)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_scale_file_must_fit_its_model() {
    assert_refused(load_kind("onnx-rbf", scaled("e1071")), "onnx-rbf.model", "--scale");
    assert_refused(
        load_kind("libsvm-rbf", scaled("scaled-libsvm")),
        "libsvm-rbf.model",
        "feature 3",
    );
    let wrong = ReadOptions { scale: Some(fixture("zero.svm").into()), ..ReadOptions::default() };
    assert_refused(load_kind("e1071", wrong), "zero.svm, line 1", "svm-scale");
}

#[test]
fn factor_codes_can_be_named() {
    let class_names = ["w", "x", "y", "z"].map(String::from).into();
    let named = load_kind("e1071", ReadOptions { class_names, ..scaled("e1071") }).unwrap();
    let codes = predictions(&load_kind("e1071", scaled("e1071")).unwrap()).concat();
    let names = codes.replace('1', "w").replace('2', "x").replace('3', "y").replace('4', "z");
    assert_eq!(predictions(&named).concat(), names);
}

#[test]
fn liblinear_breaks_ties_as_its_runtime_does_and_ignores_further_features() {
    let predict = |name: &str, data| {
        predictions(&load_texts(fixture_text(&format!("runtimes/{name}.model")), data).unwrap())
    };
    // With no bias, every score of these samples is zero. The labels are listed as 7, 2, -3, 5.
    assert_eq!(predict("liblinear-binary", "7 1:0\n7 5:9\n"), ["2", "2"]);
    assert_eq!(predict("liblinear-crammer-singer", "7 1:0\n7 5:9\n"), ["7", "7"]);
}

#[test]
fn a_model_cut_short_is_refused() {
    for name in ["liblinear-bias", "onnx-linear-svc"] {
        let (model, data) = (fixture_bytes(&format!("runtimes/{name}.model")), "1 0:1\n");
        let whole = load_texts(&model, data).unwrap().models[0].model.clone();
        // What follows an ONNX graph does not bear on it.
        let mut cut = (0..model.len()).filter_map(|length| load_texts(&model[..length], data).ok());
        assert!(cut.all(|inputs| inputs.models[0].model == whole));
    }
}
