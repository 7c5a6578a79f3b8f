//! Audits on a cluster.

use super::{CLIENT, Cluster};

#[test]
fn an_audit_resumes_on_a_cluster_and_shares_its_history_with_local_runs() {
    let cluster = Cluster::start("");
    let sandbox = &cluster.sandbox;
    let check = "[[check]]\nmodel = 'line.model'\ndata = 'points.csv'\neps = 0.1\nmax_drop = 0";
    sandbox.write("audit.toml", check);
    let audit = format!("audit audit.toml --out out {CLIENT}");

    let waiting = sandbox.start(&audit);
    waiting.wait_for_log("following job");
    waiting.signal("TERM");
    waiting.wait().exited(3);
    let _worker = cluster.worker();
    sandbox.ok(&format!("{audit} --accept"));
    assert_eq!((sandbox.verdicts("out/latest").as_str(), cluster.jobs().len()), ("rrvr", 1));

    let strong = sandbox.read("line.model");
    sandbox.write("line.model", strong.replace("rho 0", "rho 0.5"));
    assert!(sandbox.run(&audit).exited(1).stdout.contains("Regressed: 0\n"));
    sandbox.write("line.model", strong);
    sandbox.ok("audit audit.toml --out out").said("reusing 4 of 4");
}
