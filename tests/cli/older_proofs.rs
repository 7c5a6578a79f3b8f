//! What release 0.1.0 stored opens, and counts only once it has been proved again.
//!
//! That release wrote `golden_false_proof/`, in which a run, an audit and a coordinator each hold a
//! false `robust`. Never regenerate it.

use crate::support::Sandbox;

pub const FALSE_PROOF: &str = "verify m.model --data d.svm --eps 3e-16";

impl Sandbox {
    pub fn with_false_proofs(self) -> Self {
        self.copy("tests/cli/golden_false_proof/.", ".");
        self
    }
}

#[test]
fn a_run_folder_is_proved_again_once() {
    let sandbox = Sandbox::new().with_false_proofs();
    assert_eq!(sandbox.verdicts("run"), "r");
    let run = format!("{FALSE_PROOF} --out run");
    assert!(!sandbox.ok(&run).said("from older proofs").stderr.contains("reusing"));
    sandbox.ok(&format!("{FALSE_PROOF} --out fresh"));
    sandbox.assert_same_results("run", "fresh");
    assert_eq!(sandbox.verdicts("run"), "v");
    assert!(!sandbox.ok(&run).said("reusing 1 of 1").stderr.contains("older"));
}

#[test]
fn an_audits_baseline_does_not_vouch_for_another_model() {
    let sandbox = Sandbox::new().with_false_proofs();
    sandbox.write("m.model", sandbox.read("m.model").replace("rho 0", "rho -1"));
    sandbox.run("audit audit.toml --out history").exited(1).printed("are from older proofs");
}

#[test]
fn an_audits_cache_is_proved_again() {
    let sandbox = Sandbox::new().with_false_proofs();
    let outcome = sandbox.run("audit audit.toml --out history").exited(1).said("from older proofs");
    assert_eq!(sandbox.verdicts("history/latest"), "v");
    assert!(!outcome.printed("That run used older proofs").stderr.contains("reusing"));
    assert!(sandbox.read("history/latest/report.html").contains("Trend across audits"));
}
