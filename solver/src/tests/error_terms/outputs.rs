//! A regressor's outputs, and the limits on them.

use svmcert_common::{
    Amount, End, Kernel, Model, Output, OutputRange, Parts, Property, Rule, Step,
};

use super::{abs, exact_steps, expansion, is_between};
use crate::tests::oracle::real;
use crate::tests::problems::Random;

#[test]
fn the_ends_of_an_output_hold_the_exact_one() {
    let (mut random, plain) =
        (Random::new(71000), expansion(Kernel::Linear, &[vec![1.0]], vec![1.0], 0.0));
    for _ in 0..200 {
        let [score, factor, offset] = [random.signed(), random.between(0.1, 9.0), random.signed()];
        let output = vec![Step::Multiply(vec![factor]), Step::Add(vec![100.0 * offset])];
        let exact = exact_steps(&output, real(score));
        let parts = Parts { rule: Rule::Regression, output, ..plain.parts().clone() };
        let model = Model::try_from(parts).unwrap();
        let [low, high] = End::BOTH.map(|end| model.output_end(end, score));
        assert!(is_between(low, high, &exact) && high - low < 1e-12, "{low}, {high}");
    }
}

#[test]
fn a_bands_limits_hold_the_exact_ones() {
    let mut random = Random::new(71001);
    for _ in 0..2000 {
        // Near 100% a limit cancels, which shows the rounding of the distance.
        let value = random.signed() * random.pick(&[1.0, 1.0, 1e-318]);
        let percent = random.pick(&[0.0, 99.0]) + random.between(0.1, 2.0);
        let output = Output { score: value, value, low: value, high: value };
        let band = Property::Within(Amount::Percent(percent)).band(output).unwrap();
        let distance = real(percent) * abs(real(value)) / real(100.0);
        assert!(is_between(band.outer[0], band.inner[0], &(real(value) - &distance)), "{band:?}");
        assert!(is_between(band.inner[1], band.outer[1], &(real(value) + &distance)), "{band:?}");

        let other = random.signed() * 1e-3;
        let ceiling = band.margin_ceiling(Output { low: other, high: other, ..output });
        let [low, high] = band.outer.map(real);
        assert!((real(other) - low).min(high - real(other)) <= real(ceiling), "{band:?}, {other}");
        let range = OutputRange { proved: [other, 1.0], attained: [None, None], shortfall: None };
        assert!(real(1.0) - real(other) <= real(range.width()), "{other}");
    }
}
