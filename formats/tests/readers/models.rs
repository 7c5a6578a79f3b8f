//! Model files that are odd but valid, and those that are not.

use svmcert_common::{Expansion, Kernel};
use svmcert_formats::{Decision, ReadOptions, load};

use crate::support::*;

const LIBSVM: &str = "svm_type c_svc\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho 0.25\n\
    label 1 -1\nnr_sv 1 1\nSV\n1 1:0.5 2:0.125 \n-1 1:-0.5 2:0.375 \n";
const DATA: &str = "1,0.5,0.25\n";

#[test]
fn libsvm_oddities_are_read() {
    let odd = LIBSVM
        .replace("nr_sv", "probA -1\nprobB 0\nprob_density_marks 1 2\nnr_sv")
        .replace("1 1:0.5 2:0.125", "0")
        .replace("2:0.375", "2:0")
        .replace('\n', "\r\n\r\n");
    let inputs = load_with(
        odd,
        DATA,
        ReadOptions { decision: Some(Decision::Vote), ..ReadOptions::default() },
    )
    .unwrap();
    let model = &inputs.models[0].model;
    assert_eq!(
        model.scores(),
        [Expansion { rows: vec![1], coefficients: vec![-1.0], bias: -0.25 }]
    );
    let vectors: Vec<_> = model.vectors().iter().map(|vector| vector.to_dense(2)).collect();
    assert_eq!(vectors, [[0.0, 0.0], [-0.5, 0.0]]);
}

#[test]
fn saver_oddities_are_read() {
    // The class lines are swapped, as in real two-class files: the first vector is a cat's.
    let odd = "ovo\r\n2\r\n2\r\npolynomial 3.0 0.5\r\ndog 2\r\ncat 1\r\n-1.0 0.5 -0.0\r\n1 0   \r\n0 1\r\n0.0 0.0\r\n0.25\r\n";
    let inputs = load_texts(odd, "cat,1,0\ndog,0,1\n").unwrap();
    let model = &inputs.models[0].model;
    assert_eq!(model.kernel(), Kernel::Polynomial { gamma: 1.0, coef0: 0.5, degree: 3 });
    assert_eq!(
        model.scores(),
        [Expansion { rows: vec![0, 1], coefficients: vec![-1.0, 0.5], bias: 0.25 }]
    );
    assert_eq!(
        (model.vectors().len(), predictions(&inputs)),
        (3, vec!["cat".into(), "dog".into()])
    );
}

#[test]
fn bad_libsvm_models_name_the_line_and_the_cause() {
    for (from, to, line, words) in [
        ("c_svc", "svr", 1, "epsilon_svr or nu_svr"),
        ("rbf", "precomputed", 2, "precomputed kernel is not supported"),
        ("gamma 0.5", "gamma nan", 3, "finite"),
        ("gamma 0.5", "gamma -1", 3, "at least 0"),
        ("gamma 0.5\n", "", 8, "no `gamma` line"),
        ("gamma 0.5", "gamma 0.5\ngamma 1", 4, "second `gamma`"),
        ("gamma", "gama", 3, "`gama`"),
        ("nr_class 2", "nr_class 1000000", 4, "limit of 1000"),
        ("nr_class 2", "nr_class 0", 4, "no classes"),
        ("total_sv 2", "total_sv 1000000000000", 5, "1000000000000 support vectors exceed"),
        ("rho 0.25", "rho inf", 6, "finite"),
        ("rho 0.25", "rho 0.25 1", 6, "expected 1 values of rho, found 2"),
        ("label 1 -1", "label a b", 7, "integer label"),
        ("nr_sv 1 1", "nr_sv 1 2", 8, "total_sv"),
        ("1 1:0.5", "1:0.5", 10, "coefficient"),
        ("2:0.125", "2:nan", 10, "finite"),
        ("2:0.125", "2:1e999", 10, "finite"),
        ("2:0.125", "1:0.125", 10, "must ascend"),
        ("2:0.125", "4294967298:1", 10, "limit"),
        ("2:0.375 \n", "2:0.375 \n1 1:1\n", 12, "goes on after the 2 support vectors"),
        ("-1 1:-0.5 2:0.375 \n", "", 10, "ends after 1 of 2 support vectors"),
        ("2:0.375 \n", "2:0.37", 11, "cut short"),
    ] {
        assert_refused(
            load_texts(LIBSVM.replacen(from, to, 1), DATA),
            &format!("model, line {line}"),
            words,
        );
    }
    assert_refused(load_texts(LIBSVM.replace("1 -1", "1 +1"), DATA), "model", "listed twice");
}

#[test]
fn bad_saver_models_name_the_line_and_the_cause() {
    for (from, to, line, words) in [
        ("ovo", "ovr", 1, "not supported"),
        ("ovo 2", "ovo 0", 1, "no features"),
        ("linear", "rbf scale", 2, "numeric value of gamma, found `scale`"),
        ("linear\n", "", 2, "no sigmoid"),
        ("linear", "polynomial 2.5 0", 2, "whole number"),
        ("linear", "polynomial 1e12 0", 2, "at most 1000"),
        ("cat 1", "cat 1000000000000", 3, "support vectors exceed"),
        ("2 2\nlinear\ncat 1", "2000000 2\nlinear\ncat 9000000", 8, "cut short"),
        ("1 0\n", "1 NaN\n", 6, "finite"),
        ("0 1\n0\n", "0 1\n", 7, "ends after 6 of 7 numbers"),
        ("0 1\n0\n", "0 1\n0\n5\n", 9, "goes on after"),
    ] {
        assert_refused(
            load_texts(SAVER.replacen(from, to, 1), DATA),
            &format!("model, line {line}"),
            words,
        );
    }
}

#[test]
fn a_model_cut_anywhere_is_refused() {
    for model in [LIBSVM, SAVER] {
        assert!(load_texts(model, DATA).is_ok());
        for length in 0..model.len() {
            assert!(load_texts(&model[..length], DATA).is_err(), "{}", &model[..length]);
        }
    }
}

#[test]
fn files_of_another_kind_are_named() {
    assert_refused(load_texts(DATA, DATA), "model, line 1", "a table of data, not a model");
    assert_refused(load_texts("hello", DATA), "model, line 1", "a LIBSVM, LIBLINEAR");
    assert_refused(load_texts("\u{1b}[2J", DATA), "model, line 1", "`\\u{1b}[2J`");
    assert_refused(load_texts(LIBSVM, ""), "data", "no samples");
    let (model, options) = ([fixture("zero-linear.model")], ReadOptions::default());
    assert_refused(load(&model, fixture("absent.csv"), &options), "absent.csv", "cannot be read");
    assert_refused(load(&model, fixture("../fixtures"), &options), "fixtures", "is a folder");
}
