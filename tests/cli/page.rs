//! `report.html` in a run's folder.

use crate::support::{DIGITS, Sandbox};

const LINE: &str = "verify line.model --data points.csv --eps 0.2 --out run";

#[test]
fn a_users_own_page_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("new/report.html", "mine");
    sandbox.run(&LINE.replace("run", "new")).exited(2).said("report.html would be overwritten");

    // One that takes the place of svmcert's does not stop the run from resuming.
    sandbox.ok(LINE);
    let page = sandbox.read("run/report.html");
    sandbox.write("run/report.html", "mine");
    sandbox.ok(LINE).said("reusing 4 of 4").said("did not write run/report.html");
    assert_eq!([sandbox.read("new/report.html"), sandbox.read("run/report.html")], ["mine"; 2]);

    std::fs::remove_file(sandbox.path("run/report.html")).unwrap();
    sandbox.ok(LINE);
    assert_eq!(sandbox.read("run/report.html"), page);
    sandbox.ok(&LINE.replace("0.2", "0.01"));
    assert!(sandbox.read("run/report.html").contains("100% of samples"));
}

#[test]
fn a_folder_from_before_the_page_resumes_with_or_without_a_users_own() {
    let sandbox = Sandbox::new();
    let run = "verify line.model --data points.csv --eps 0.1 --clip -1,2 --out";
    sandbox.copy("tests/cli/golden", "plain");
    sandbox.copy("tests/cli/golden", "own");
    sandbox.write("own/report.html", "mine");
    for (out, said) in [("plain", "older proofs"), ("own", "older proofs"), ("own", "reusing")] {
        sandbox.ok(&format!("{run} {out}")).said(said);
    }
    assert!(sandbox.read("plain/report.html").contains("provably keep their prediction"));
    assert_eq!(sandbox.read("own/report.html"), "mine");
}

#[test]
fn the_data_file_decides_how_counterexamples_are_shown() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("{DIGITS} --eps 0.1 --limit 20 --out digits"));
    assert!(sandbox.read("digits/report.html").contains("shown as 8 × 8 pixels"));

    sandbox.write("points.csv", "label,width,height\n1,0.6875,0.25\n2,0.5,1\n");
    sandbox.ok(LINE);
    let page = sandbox.read("run/report.html");
    assert!(page.contains(">height<") && !page.contains("<img"));

    // One image of 6 rows and 7 columns, in IDX. It is too plain to be recognised by its pixels.
    let header = [0, 0, 8, 3, 0, 0, 0, 1, 0, 0, 0, 6, 0, 0, 0, 7];
    sandbox.write("image.idx", [&header[..], &[1, 1], &[0; 40]].concat());
    sandbox.ok("verify line.model --data image.idx --index-base 1 --eps 1 --out image");
    assert!(sandbox.read("image/report.html").contains("shown as 7 × 6 pixels"));
}
