//! `--norm`: L2, L1 and cosine regions.

use crate::support::Sandbox;

/// f(x) = (x₁ + x₂) / 2, which is 1.5 at (2, 1). It stays above 0.5 up to ε = 1 in a box, √2 in L2
/// and 2 in L1, and up to a cosine distance of 0.4.
const PLANE: &str = "m.model --data d.svm --limit 1 --threshold 0.5";

#[test]
fn each_norm_has_its_own_radius_and_its_own_folder() {
    let sandbox = Sandbox::case("model-svr");
    for (norm, radius) in [("inf", 1.0), ("L2", 2_f64.sqrt()), ("1", 2.0), ("Cosine", 0.4)] {
        sandbox.ok(&format!(
            "radius {PLANE} --norm {norm} --max-eps 3 --tolerance 0.003 --out {norm}"
        ));
        let [proved, refuted] = ["largest_proved", "smallest_refuted"].map(|name| {
            sandbox.column(&format!("{norm}/radii.csv"), name)[0].parse::<f64>().unwrap()
        });
        assert!(proved < radius && radius < refuted && refuted - proved < 0.0031, "{norm}");
    }
    assert!(sandbox.read("L2/report.html").contains("in L2 distance"));
    let other = format!("radius {PLANE} --norm 1 --max-eps 3 --tolerance 0.003 --out L2");
    sandbox.run(&other).exited(2).said("region");
}

#[test]
fn what_a_norm_cannot_do_is_refused_by_name() {
    let sandbox = Sandbox::case("model-svr");
    sandbox.write("boxes.txt", "1 2 1 2\n1 2 1 2\n");
    for (options, cause) in [
        ("--norm 3", "inf, 2, 1 or cosine"),
        ("--norm 2 --method subgradient", "subgradient"),
        ("--norm 1 --boxes boxes.txt", "a box for each sample"),
    ] {
        sandbox.run(&format!("verify {PLANE} --eps 0.1 {options}")).exited(2).said(cause);
    }
}
