//! Counterexamples of wide sparse samples.

use svmcert_common::{Expansion, Kernel, Norm, Verdict};

use super::problems::{Random, build};
use super::runs::Run;

#[test]
fn a_sparse_counterexample_moves_as_few_features_as_its_weights_allow() {
    let (mut random, features) = (Random::new(60000), 5000);
    let (weights, mut point) = (random.vector(features), vec![0.0; features]);
    point[7] = 1.0;
    let bias = 3.0 - weights[7];
    let score = Expansion { rows: vec![0], coefficients: vec![1.0], bias };
    let model = build(Kernel::Linear, 2, std::slice::from_ref(&weights), vec![score]);
    let mut sizes: Vec<f64> = weights.iter().map(|weight| weight.abs()).collect();
    sizes.sort_by(|a, b| b.total_cmp(a));
    for (norm, eps) in [(Norm::Infinity, 0.05), (Norm::Two, 0.4), (Norm::One, 3.5)] {
        let fall = |count: usize| match norm {
            Norm::Infinity => sizes[..count].iter().sum(),
            Norm::Two => sizes[..count].iter().map(|size| size * size).sum::<f64>().sqrt(),
            _ => sizes[0],
        };
        let fewest = (1..).find(|&count| eps * fall(count) > 3.0).unwrap();
        let mut run = Run::new(model.clone(), std::slice::from_ref(&point), &[eps]);
        run.region.norm = norm;
        let findings = run.findings();
        let Verdict::Vulnerable(found) = &findings[0].attempts()[0].verdict else {
            panic!("{norm:?}")
        };
        let moved = found.point().iter().zip(&point).filter(|(to, from)| to != from).count();
        assert!((fewest..=fewest + 1).contains(&moved), "{norm:?}: {moved}, not {fewest}");
        assert!(model.replay_score(0, &found.point()) <= 0.0);
    }
}
