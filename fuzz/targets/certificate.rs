//! No bytes may confirm a claim that is false, or make the checker panic. Each claim is false by about a
//! thousandth of its radius, so that even a slightly unsound step would confirm it.
#![no_main]

use std::sync::{Arc, LazyLock};

use svmcert_check::{Checker, Prediction, Task};
use svmcert_common::{
    Calibrated, Calibration, Choice, Dataset, Expansion, FieldRules, Kernel, Model, Norm, Parts,
    Property, Region, Runtime, SparseRows, ZeroVote,
};

const RBF: Kernel = Kernel::Rbf { gamma: 1.0 };
const CUBIC: Kernel = Kernel::Polynomial { gamma: 0.5, coef0: 1.0, degree: 3 };
const SIGMOID: Kernel = Kernel::Sigmoid { gamma: 1.0, coef0: 0.0 };

/// Each of three classes has one vector, and wins in that direction.
fn model(kernel: Kernel) -> Model {
    let vectors = SparseRows::from_dense([[1.0, 0.0], [0.0, 1.0], [-0.6, -0.8]]).unwrap();
    let pair =
        |rows: [u32; 2]| Expansion { rows: rows.into(), coefficients: vec![1.0, -1.0], bias: 0.0 };
    let (classes, scores) = (["a", "b", "c"].map(String::from), [[0, 1], [0, 2], [1, 2]].map(pair));
    Model::new(kernel, classes.into(), vectors, scores.into(), ZeroVote::Second).unwrap()
}

/// A mean of calibrated models, with the same boundary between the first two classes.
fn mean() -> Model {
    let member = |kernel| {
        let own = Parts { runtime: Runtime::Double, ..model(kernel).binary(0, 1).parts().clone() };
        let model = Arc::new(Model::try_from(own).unwrap().score_of(0).unwrap());
        Calibrated { model, calibration: Calibration::Sigmoid { a: -1.0, b: 0.0 } }
    };
    Model::mean([RBF, CUBIC].map(member).into(), ["a", "b"].map(String::from).into(), 2).unwrap()
}

static CHECKERS: LazyLock<[Checker; 4]> = LazyLock::new(|| {
    [model(RBF), model(CUBIC), model(SIGMOID), mean()].map(|model| Checker::new(&model, 2))
});

/// Regions around (0.6, 0.4) at ε = 0.5, each with a point that is just past the diagonal.
static REGIONS: LazyLock<[(Region, [f64; 2]); 5]> = LazyLock::new(|| {
    let ball = |norm, scale| Region { norm, scale: Some(vec![scale; 2]), ..Region::default() };
    let choices = vec![Choice { feature: 1, values: vec![0.1, 0.3, 0.5] }];
    let fields = Some(FieldRules { choices, ..FieldRules::default() });
    let (near, angle) = ([0.499_99, 0.500_01], 45.001_f64.to_radians());
    [
        (ball(Norm::Infinity, 0.2002), near),
        (ball(Norm::Two, 0.2831), near),
        (ball(Norm::One, 0.4004), near),
        (ball(Norm::Cosine, 0.1973), [angle.cos(), angle.sin()].map(|x| x * 0.52_f64.sqrt())),
        (Region { fields, scale: Some(vec![0.2002, 0.0]), ..Region::default() }, [0.499_99, 0.5]),
    ]
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, certificate)) = bytes.split_first() else { return };
    let data = &Dataset::unlabelled(2, SparseRows::from_dense([[0.6, 0.4]]).unwrap()).unwrap();
    let (region, point) = &REGIONS[usize::from(choice) % 5];
    let task = Task { data, region, property: Property::Label, sample: 0, eps: 0.5 };
    let (checker, own) = (&CHECKERS[usize::from(choice) % 4], Prediction::Class(0));
    assert_eq!(checker.counterexample(task, own, point), Ok(()));
    assert!(checker.proof(task, own, certificate).is_err());
});
