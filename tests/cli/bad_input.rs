//! Bad input exits 2, names its cause, and writes nothing.

use crate::support::Sandbox;

#[test]
fn each_mistake_is_named() {
    let sandbox = Sandbox::new();
    let line = sandbox.read("line.model");
    sandbox.write("cut.model", line.replace("-2 2:1\n", ""));
    sandbox.write("nan.model", line.replace("2:1", "2:nan"));
    sandbox.write("huge.model", line.replace("total_sv 2", "total_sv 1000000000000"));
    sandbox.write("svr.model", line.replace("c_svc", "epsilon_svr"));
    sandbox.write("ragged.csv", "1,1,0\n2,0,1\n1,0.5\n");
    let cases: [(&str, &[&str]); 19] = [
        ("cut.model --data points.csv --eps 0.1", &["cut.model", "cut short"]),
        ("nan.model --data points.csv --eps 0.1", &["nan.model", "10"]),
        ("huge.model --data points.csv --eps 0.1", &["huge.model", "limit"]),
        (
            "svr.model --data points.csv --label-column first --eps 0.1",
            &["svr is a regressor", "--within", "--threshold"],
        ),
        ("absent.model --data points.csv --eps 0.1", &["absent.model", "cannot be read"]),
        ("line.model --data ragged.csv --eps 0.1", &["ragged.csv", "3"]),
        ("digits.model --data points.csv --eps 0.1", &["points.csv", "digits.model"]),
        ("line.model line.model --data points.csv --eps 0.1", &["line.model is listed twice"]),
        ("line.model --data points.csv", &["--eps"]),
        ("line.model --data points.csv --eps -0.1", &["--eps", "negative"]),
        ("line.model --data points.csv --eps 0.1 --clip 0.2,1", &["points.csv", "0.125"]),
        ("line.model --data points.csv --eps 0.1 --clip 1,-1", &["--clip", "above"]),
        ("line.model --data points.csv --eps 0.1 --classes 1,7", &["\"7\"", "1, 2"]),
        ("line.model --data points.csv --eps 0.1 --classes 1,+1", &["twice"]),
        ("line.model --data points.csv --eps 0.1 --theta -1", &["--theta", "at least 0"]),
        ("line.model --data points.csv --eps 0.1 --threads 0", &["--threads"]),
        ("line.model --data points.csv --eps 0.1 --device cuda:4096", &["cannot use the GPU"]),
        ("line.model --data points.csv --eps 0.1 --device gpu", &["--device", "cuda:"]),
        ("line.model --data points.csv --eps 0.1 --cluster line.model", &["not an access file"]),
    ];
    for (arguments, causes) in cases {
        let outcome = sandbox.run(&format!("verify {arguments} --out run")).exited(2);
        assert_eq!(causes.iter().fold(outcome, |outcome, cause| outcome.said(cause)).stdout, "");
        assert!(!sandbox.path("run").exists(), "{arguments}");
    }
}

#[test]
fn out_must_be_a_folder() {
    let run = "verify line.model --data points.csv --eps 0.1 --out slow.model";
    Sandbox::new().run(run).exited(2).said("slow.model");
}
