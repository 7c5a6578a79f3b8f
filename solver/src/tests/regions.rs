//! A region's boxes enclose its exact ends.

use svmcert_common::{Bounds, Dataset, Region, SparseRows};

use super::oracle::real;
use super::problems::Random;

#[test]
fn boxes_are_rounded_outward_and_inward() {
    let mut random = Random::new(3);
    for _ in 0..20_000 {
        let x = random.signed() * random.pick(&[0.0, 1e-310, 1e-3, 1.0, 1e9]);
        let eps = random.pick(&[0.0, 1e-310, 1e-17, 0.01, 0.5, x.abs()]);
        let scale = random.pick(&[None, Some(0.0), Some(1.0), Some(0.1), Some(3.0)]);
        let domain = random.pick(&[None, Some((x.min(0.0), x.max(1.0)))]);
        let points = SparseRows::from_dense([[x]]).unwrap();
        let data = Dataset::new(1, points, vec!["a".into()], vec![0]).unwrap();
        let region = Region {
            fields: None,
            norm: Default::default(),
            scale: scale.map(|scale| vec![scale]),
            domain: domain.map(|(low, high)| Bounds { low: vec![low], high: vec![high] }),
            boxes: None,
        };
        let (outer, inner) = (region.outer(&data, 0, eps), region.inner(&data, 0, eps).bounds);

        // With unlimited precision, these sums are exact.
        let exact = |value: f64| real(value).with_precision(0).value();
        let radius = exact(eps) * exact(scale.unwrap_or(1.0));
        let (least, most) = domain.unwrap_or((-f64::MAX, f64::MAX));
        let (low, high) =
            ((exact(x) - &radius).max(exact(least)), (exact(x) + &radius).min(exact(most)));
        let case = format!("{x} ± {eps} × {scale:?} in {domain:?}");
        assert!(exact(outer.low[0]) <= low && low <= exact(inner.low[0]), "{case}");
        assert!(exact(inner.high[0]) <= high && high <= exact(outer.high[0]), "{case}");
        assert!(inner.contains(&[x]), "{case}");
        if scale.is_none() {
            assert!(inner.high[0].next_up() >= outer.high[0], "{case}");
        }
        if radius == exact(0.0) {
            assert_eq!(outer.low, outer.high, "{case}");
        }
    }
}
