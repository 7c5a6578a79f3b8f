//! Labels that a probability decides, on a cluster.

use super::{CLIENT, Cluster};

#[test]
fn workers_get_the_boundary_and_its_band() {
    let cluster = Cluster::start("");
    let (sandbox, _worker) = (&cluster.sandbox, cluster.worker());
    sandbox.copy("tests/cases/probability-silent/.", ".");
    let run = "verify m.model --data d.svm --decision probability --threshold 0.5 \
        --eps 0.19,0.199999999999999,0.21";
    sandbox.ok(&format!("{run} --out local"));
    sandbox.ok(&format!("{run} --out cluster {CLIENT}"));
    sandbox.assert_same_results("cluster", "local");
    assert_eq!(sandbox.verdicts("cluster"), "ruv");
}
