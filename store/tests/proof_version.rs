//! Nothing that other proofs stored counts, whichever order the two versions wrote in.

use svmcert_common::{Attempt, PROOF_VERSION, Progress, Proof, Radii, SavedState, Verdict};
use svmcert_proto::{Digest, TaskList, Unit};
use svmcert_store::{JobResults, Store, StoreError, Undecided};

const UNIT: Unit = Unit { classifier: 0, sample: 0 };

/// A proof at `eps`, with a prediction, bounds and a checkpoint.
fn progress(proof_version: u32, eps: f64) -> Progress {
    let mut progress = Progress {
        saved: vec![SavedState { eps, work: 1, is_on_target: false, bytes: vec![1] }],
        ..Default::default()
    };
    let (findings, verdict) =
        (&mut progress.findings, Verdict::Robust(Proof::trusted(1.0).unwrap()));
    (findings.proof_version, findings.predicted) = (proof_version, Some(proof_version));
    (findings.upper, findings.floor) = (eps, (eps, -eps));
    findings.record(Attempt { verdict, ..Attempt::failed(eps, String::new()) });
    progress
}

#[test]
fn results_and_checkpoints_of_other_proofs_are_ignored() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(folder.path()).unwrap();
    let radii = Radii::new(vec![1.0, 2.0, 3.0]).unwrap();
    let tasks = TaskList { samples: vec![vec![0]], radii, settings: Default::default() };
    let own = Progress { saved: Vec::new(), ..progress(PROOF_VERSION, 1.0) };
    // A proof at 3 finishes the sample, and one at 2 is a checkpoint.
    for (version, eps) in [(0, 2.0), (0, 3.0), (PROOF_VERSION + 1, 3.0)] {
        let other = progress(version, eps);
        let orders = [vec![&other], vec![&own, &other], vec![&other, &own]];
        for (order, writes) in orders.into_iter().enumerate() {
            let key = Digest::of(format!("{version} {eps} {order}").as_bytes());
            let open = || JobResults::stored(tasks.clone(), &store, &[key]).unwrap();
            for &progress in &writes {
                let mut results = open();
                results.put(UNIT, progress.clone(), results.completion(progress)).unwrap();
                results.flush().unwrap();
            }
            let (mut results, mut exported) = (open(), Vec::new());
            results.recover(Undecided::Keep, |_, _| panic!("it counted"), |_, _| ()).unwrap();
            let expected = if order == 0 { Progress::default() } else { own.clone() };
            assert_eq!(results.progress(UNIT).unwrap(), expected);
            let send = |page: svmcert_proto::v1::Results| {
                exported.extend(page.samples);
                Ok::<_, StoreError>(())
            };
            results.export(Undecided::Keep, usize::MAX, send).unwrap();
            assert_eq!(Progress::try_from(exported.remove(0)).unwrap(), expected);
        }
    }
}
