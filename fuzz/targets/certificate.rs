//! No bytes may confirm a claim that is false, or make the checker panic.
#![no_main]

use std::sync::LazyLock;

use svmcert_check::{Checker, Prediction, Task};
use svmcert_common::{
    Dataset, Expansion, Kernel, Model, Norm, Property, Region, SparseRows, ZeroVote,
};

const KERNELS: [Kernel; 3] = [
    Kernel::Rbf { gamma: 1.0 },
    Kernel::Polynomial { gamma: 0.5, coef0: 1.0, degree: 3 },
    Kernel::Sigmoid { gamma: 1.0, coef0: 0.0 },
];
const NORMS: [Norm; 4] = [Norm::Infinity, Norm::Two, Norm::One, Norm::Cosine];

/// Each of three classes has one vector, and wins in that direction.
static CHECKERS: LazyLock<[Checker; 3]> = LazyLock::new(|| {
    KERNELS.map(|kernel| {
        let vectors = SparseRows::from_dense([[1.0, 0.0], [0.0, 1.0], [-0.6, -0.8]]).unwrap();
        let pair = |rows: [u32; 2]| Expansion {
            rows: rows.into(),
            coefficients: vec![1.0, -1.0],
            bias: 0.0,
        };
        let (classes, scores) =
            (["a", "b", "c"].map(String::from), [[0, 1], [0, 2], [1, 2]].map(pair));
        Checker::new(
            &Model::new(kernel, classes.into(), vectors, scores.into(), ZeroVote::Second).unwrap(),
            2,
        )
    })
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, certificate)) = bytes.split_first() else { return };
    let data = &Dataset::unlabelled(2, SparseRows::from_dense([[0.6, 0.4]]).unwrap()).unwrap();
    let region = &Region { norm: NORMS[usize::from(choice) % 4], ..Region::default() };
    let task = Task { data, region, property: Property::Label, sample: 0, eps: 0.5 };
    let (checker, own) = (&CHECKERS[usize::from(choice) % 3], Prediction::Class(0));
    assert_eq!(checker.counterexample(task, own, &[0.4, 0.6]), Ok(()));
    assert!(checker.proof(task, own, certificate).is_err());
});
