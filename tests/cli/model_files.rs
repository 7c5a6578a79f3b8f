//! Model files from other tools: those that are read, and those that are named with a way out.

use crate::support::Sandbox;

const EXPORT: &str = "python -m svmcert export model.joblib model.svmcert";

#[test]
fn the_files_of_libsvms_relatives_are_read() {
    for case in ["thundersvm-linear", "model-leading-comment", "liblinear-one-class"] {
        let sandbox = Sandbox::case(case);
        sandbox
            .ok("verify m.model --data d.svm --eps 0.1 --out run")
            .printed("2 samples, 2 correct");
        assert_eq!(sandbox.verdicts("run"), "rr", "{case}");
    }
    // Its score is x₁ + x₂ − 0.5, and LIBLINEAR gives a tie to the outliers.
    let sandbox = Sandbox::case("liblinear-one-class");
    sandbox.write("d.svm", "1 1:0.25 2:0.26\n-1 1:0.25 2:0.25\n-1 1:0.25 2:0.24\n");
    assert_eq!(sandbox.ok("predict m.model --data d.svm").stdout, "1\n-1\n-1\n");
    // Its scores are in the thousands after a large training set, whatever the units.
    sandbox.write("d.svm", "1 1:900 2:800\n".repeat(20));
    assert_eq!(sandbox.ok("predict m.model --data d.svm").stdout, "1\n".repeat(20));
}

#[test]
fn another_format_is_named_with_a_way_out() {
    for (case, model, words) in [
        ("model-is-data", "d.svm", ["LIBSVM data, not a model", "--data"]),
        ("model-joblib-compressed", "m.joblib", ["pickle", EXPORT]),
        ("model-skops", "m.skops", ["skops", EXPORT]),
        ("model-matlab", "m.mat", ["MATLAB", "LIBSVM"]),
        ("model-opencv-xml", "m.xml", ["OpenCV", "svm-train"]),
        ("model-pmml", "m.pmml", ["PMML", "svmcert.export"]),
        ("model-svmlight", "m.model", ["SVM-light", "svm-train"]),
        ("model-weka", "m.model", ["Java object, such as a Weka", "-model"]),
        ("onnx-argmax", "m.onnx", ["OneVsRestClassifier", "svmcert.export"]),
        ("onnx-text-pipeline", "m.onnx", ["TfIdfVectorizer", "a string input"]),
    ] {
        let outcome = Sandbox::case(case).run(&format!("predict {model} --data points.csv"));
        let message = outcome.exited(2).said(words[0]).said(words[1]).stderr;
        assert!(message.is_ascii() && !message.contains('\\'), "{message}");
    }
}

#[test]
fn a_format_is_named_however_it_was_saved() {
    let sandbox = Sandbox::new();
    let starts: [(&[u8], &str); 10] = [
        (b"ccopy_reg\n_reconstructor\np0\n", EXPORT),
        (b"\x5d\0\0\x40\0\xff\xff\xff\xff", EXPORT),
        (b"\x04\x22\x4d\x18\x40\x40\xc0", EXPORT),
        (b"\x78\xda\x95\x55\x5f\x88", EXPORT),
        (b"%YAML:1.0\n---\nopencv_ml_svm:\n", "OpenCV"),
        (b"{\n    \"opencv_ml_svm\": {\n", "OpenCV"),
        (b"X\n\0\0\0\x03\0\x04", "write.svm"),
        (b"# 2 2\n1,0.5,1\n", "a table of data"),
        (b"\x93NUMPY\x01\0", "not a model"),
        (b"\x89HDF\r\n\x1a\n", "a binary file of an unknown kind"),
    ];
    for (start, words) in starts {
        sandbox.write("model", start);
        let message = sandbox.run("predict model --data points.csv").exited(2).said(words).stderr;
        assert!(message.is_ascii() && !message.contains('\\'), "{message}");
    }
}

#[test]
fn an_onnx_graph_need_not_state_its_width() {
    let sandbox = Sandbox::case("onnx-width-not-stated");
    sandbox.ok("verify m.onnx --data d.csv --eps 0.01").printed("40 samples");
}

#[test]
fn an_encoded_column_stays_fixed_unless_it_is_varied() {
    let sandbox = Sandbox::case("onnx-one-hot");
    sandbox.ok("verify m.onnx --data d.csv --eps 0.01,2 --out run").printed("40 samples");
    assert!(!sandbox.verdicts("run").contains('u'));
    let fields = sandbox.column("run/counterexamples.csv", "field");
    assert!(!fields.is_empty() && fields.iter().all(|field| field != "f2"), "{fields:?}");
}
