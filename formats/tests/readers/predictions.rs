//! Our labels against those of each format's own runtime.

use svmcert_formats::{Decision, Inputs, ReadOptions, load};

use crate::support::*;

const KERNELS: [&str; 6] = ["linear", "polynomial", "rbf", "sigmoid", "nu", "probability"];

/// Loads a fixture, and asserts that it predicts as svm-predict did.
fn check(model: &str, data: &str) -> Inputs {
    let decision = model.ends_with("probability").then_some(Decision::Vote);
    let options = ReadOptions { decision, ..ReadOptions::default() };
    let inputs = load(&[fixture(&format!("{model}.model"))], fixture(data), &options).unwrap();
    let expected = fixture_text(&format!("{model}.expected"));
    assert_eq!(predictions(&inputs), expected.lines().collect::<Vec<_>>(), "{model} on {data}");
    assert_eq!(inputs.models[0].name, model);
    inputs
}

fn tied_votes(inputs: &Inputs) -> usize {
    let evaluator = evaluator(inputs);
    let is_tied = |point: &&Vec<f64>| {
        let mut votes = vec![0; evaluator.model().classes().len()];
        for ((first, second), score) in evaluator.model().class_pairs().zip(evaluator.scores(point))
        {
            votes[if score.value > 0.0 { first } else { second }] += 1;
        }
        votes.sort_unstable_by(|a, b| b.cmp(a));
        votes[0] == votes[1]
    };
    points(inputs).iter().filter(is_tied).count()
}

#[test]
fn binary_models_match_svm_predict() {
    for kernel in KERNELS.iter().chain(&["degree-0", "one-label"]) {
        let [sparse, dense] =
            ["binary.svm", "binary.csv"].map(|data| check(&format!("binary-{kernel}"), data));
        assert_eq!(sparse.data, dense.data);
    }
}

#[test]
fn multi_class_models_match_svm_predict_on_tied_votes_too() {
    for kernel in KERNELS {
        for data in ["multi.svm", "multi.csv"] {
            assert!(tied_votes(&check(&format!("multi-{kernel}"), data)) > 0, "{kernel}");
        }
    }
}

#[test]
fn a_zero_score_votes_second_in_libsvm_and_first_in_saver() {
    let inputs = check("zero-linear", "zero.svm");
    assert_eq!(evaluator(&inputs).scores(&inputs.data.point(1))[0].value, 0.0);
    let inputs = load_texts(SAVER, "cat,2,1\ncat,1,1\ndog,1,2\n").unwrap();
    assert_eq!(predictions(&inputs), ["cat", "cat", "dog"]);
}

#[test]
fn saver_layout_gives_the_same_scores_as_libsvm() {
    let libsvm = check("multi-rbf", "multi.csv");
    let text = fixture_text("multi-rbf.model");
    let field =
        |name| text.lines().find_map(|line| line.strip_prefix(name)).unwrap().split_whitespace();
    let mut words = vec!["ovo 4 4 rbf".to_owned(), field("gamma").collect()];
    words.extend(
        field("label").zip(field("nr_sv")).map(|(label, count)| format!("{label} {count}")),
    );
    let lines: Vec<&str> = text.split_once("SV\n").unwrap().1.lines().collect();
    for other in 0..3 {
        words.extend(lines.iter().map(|line| line.split(' ').nth(other).unwrap().to_owned()));
    }
    let vectors = libsvm.models[0].model.vectors();
    words.extend(vectors.iter().flat_map(|vector| vector.to_dense(4)).map(|x| format!("{x:?}")));
    words.extend(field("rho").map(|rho| (-rho.parse::<f64>().unwrap()).to_string()));

    for separator in [" ", "\r\n", " \t "] {
        let saver = load_texts(words.join(separator) + "\n", fixture_text("multi.csv")).unwrap();
        assert_eq!(saver.models[0].model.scores(), libsvm.models[0].model.scores());
        assert_eq!(predictions(&saver), predictions(&libsvm));
    }
}

#[test]
fn the_example_is_as_accurate_as_svm_predict_says() {
    let inputs = load_texts(example_text("digits.model"), example_text("digits-test.csv")).unwrap();
    let correct = predictions(&inputs).iter().zip(labels(&inputs)).filter(|(a, b)| a == b).count();
    assert_eq!((correct, inputs.data.features()), (482, 64));
}
