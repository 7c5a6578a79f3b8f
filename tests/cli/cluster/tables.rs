//! A table's categories, ids and groups, on a cluster.

use super::{CLIENT, Cluster};
use crate::tables::STAFF;

#[test]
fn a_fetched_job_has_the_tables_names() {
    let cluster = Cluster::start("");
    let (sandbox, _worker) = (&cluster.sandbox, cluster.worker());
    sandbox.copy("tests/fixtures/tables/.", ".");
    let run = format!("{STAFF} --data staff.parquet --id-column staff_no --group-by job");
    sandbox.ok(&format!("{run} --out local"));
    sandbox.ok(&format!("{run} --out cluster {CLIENT}"));
    sandbox.ok(&format!("jobs fetch {} --out fetched {CLIENT}", cluster.detach(&run)));
    for out in ["cluster", "fetched"] {
        sandbox.assert_same_results(out, "local");
        let changes = |out: &str| sandbox.read(&format!("{out}/counterexamples.csv"));
        assert!(changes(out) == changes("local") && changes(out).contains("female"));
    }
}
