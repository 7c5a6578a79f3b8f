//! A regressor's properties, and each norm, on a cluster.

use super::{CLIENT, Cluster};
use crate::support::WAVE;

#[test]
fn a_clusters_files_equal_a_local_runs() {
    let cluster = Cluster::start("");
    let (sandbox, _workers) = (&cluster.sandbox, [cluster.worker(), cluster.worker()]);
    sandbox.write_wave(60);
    let commands = [
        "bounds",
        "verify --within 20%",
        "verify --threshold 3",
        "bounds --norm 2 --clip 0,1",
        "verify --within 20% --norm 1",
        "verify --within 20% --norm cosine",
    ];
    for (out, command) in commands.iter().enumerate() {
        let run = format!("{command} {WAVE} --eps 0,0.03,0.15");
        sandbox.ok(&format!("{run} --out local-{out}"));
        sandbox.ok(&format!("{run} --out cluster-{out} {CLIENT}"));
        sandbox.assert_same_results(&format!("cluster-{out}"), &format!("local-{out}"));
        sandbox.ok(&format!("jobs fetch {} {CLIENT} --out fetched-{out}", cluster.detach(&run)));
        sandbox.assert_same_results(&format!("fetched-{out}"), &format!("local-{out}"));
    }
    assert!(sandbox.verdicts("cluster-1").contains("rrv"));
    assert_eq!(cluster.jobs().len(), commands.len());
}
