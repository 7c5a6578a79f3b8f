//! The arithmetic on errors and bounds, which rounds too.

use svmcert_common::rounding::{ErrorBound, LowerBound, norm_from_squares};

use super::{is_between, is_within};
use crate::kernel::rbf;
use crate::tests::oracle::{self, is_below, real};
use crate::tests::problems::Random;

#[test]
fn errors_round_up_and_bounds_round_down() {
    let mut random = Random::new(50000);
    for _ in 0..500 {
        let [a, b] = [(); 2].map(|()| random.size().min(1e100) * random.between(0.1, 1.0));
        let ([first, second], product) = ([a, b].map(ErrorBound::of), real(a) * real(b));
        assert!(is_within(a * b, ErrorBound::double(1, a * b).get(), &product), "{a} × {b}");
        assert!(product <= real(ErrorBound::of(a * b).get()), "{a} × {b}");
        assert!(real(first.get()) * real(b) <= real(first.times(b).get()), "{a} × {b}");
        assert!(real(first.get()) + real(second.get()) <= real((first + second).get()));
        assert!(is_below(LowerBound::new(a, second).get(), &(real(a) - real(second.get()))));
        assert!(a <= norm_from_squares(a * a).next_up(), "{a}");
    }
}

#[test]
fn the_range_of_the_rbf_factor_is_rounded_outward() {
    let mut random = Random::new(50001);
    for _ in 0..200 {
        // Past 708 the lower end is subnormal.
        let [reach, largest] =
            [(); 2].map(|()| random.pick(&[0.0, 360.0]) + random.between(0.0, 9.0));
        let (least, most) = rbf::scale_range(reach, largest);
        for exponent in [real(reach), -real(reach) - real(largest)] {
            assert!(is_between(least, most, &oracle::exp(exponent)), "{reach}, {largest}");
        }
    }
}
