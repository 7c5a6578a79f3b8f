//! Problems whose numbers are very small, very large or very close, and their true verdicts.

use crate::support::Sandbox;

/// Each task's verdict and reason, from a budget far too small for a blind search.
fn outcomes(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    sandbox.ok(&format!("verify {arguments} --budget 0.01 --out run"));
    let [verdicts, reasons] =
        ["verdict", "reason"].map(|name| sandbox.column("run/results.csv", name));
    std::fs::remove_dir_all(sandbox.path("run")).unwrap();
    verdicts.iter().zip(reasons).map(|(v, reason)| format!("{v} {reason}").trim().into()).collect()
}

#[test]
fn a_product_of_three_small_factors_gives_no_false_proof() {
    let sandbox = Sandbox::case("screen-underflow");
    assert_eq!(sandbox.ok("predict m.model --data flipped.svm").stdout, "-1\n");
    assert_eq!(
        outcomes(&sandbox, "m.model --data d.svm --eps 5e-17,3e-16"),
        ["robust", "vulnerable"]
    );
}

#[test]
fn a_label_that_only_rounding_decides_is_neither_proved_nor_refuted() {
    let (sandbox, inputs) = (Sandbox::case("boxes-label-by-rounding"), "m.onnx --data x.npy");
    for region in ["--boxes boxes.txt", "--eps 1"] {
        let found = outcomes(&sandbox, &format!("{inputs} --label-column none {region}"));
        assert_eq!(found, ["unknown rounding"]);
    }
}

#[test]
fn a_support_vector_in_a_wide_box_is_found() {
    let found =
        outcomes(&Sandbox::case("narrow-rbf"), "m.model --data d.svm --features 1 --eps 30,45");
    assert_eq!(found, ["robust", "vulnerable"]);
    let found = outcomes(&Sandbox::new(), "digits.model --data digits.csv --eps 1000 --limit 100");
    assert_eq!(found, ["vulnerable"; 100]);
}

#[test]
fn a_radius_does_not_depend_on_how_far_the_search_may_go() {
    let sandbox = Sandbox::new();
    let radii = ["1", "100"].map(|limit| {
        let inputs = "digits.model --data digits.csv --tolerance 0.01 --limit 5 --budget 0.1";
        sandbox.ok(&format!("radius {inputs} --max-eps {limit} --out {limit}"));
        sandbox.read(&format!("{limit}/radii.csv"))
    });
    assert_eq!(radii[0], radii[1]);
}

#[test]
fn a_tie_is_settled_however_large_the_coefficients_are() {
    let inputs = "m.model --data d.svm --features 1 --index-base 1 --eps 0.1513014269413834";
    assert_eq!(outcomes(&Sandbox::case("tie-with-large-cost"), inputs), ["robust"]);
}

#[test]
fn unknowns_that_float32_causes_say_so_and_go_in_exact_arithmetic() {
    let (sandbox, inputs) =
        (Sandbox::case("onnx-float32-all-unknown"), "m.onnx --data d.csv --eps 0");
    assert_eq!(outcomes(&sandbox, inputs), ["unknown rounding"; 40]);
    let table = sandbox.ok(&format!("verify {inputs}")).stdout;
    assert!(table.contains("float32") && table.contains("--arithmetic exact"), "{table}");
    assert_eq!(outcomes(&sandbox, &format!("{inputs} --arithmetic exact")), ["robust"; 40]);
}
