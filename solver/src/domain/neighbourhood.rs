//! A region's prepared points as a domain: a box, a box cut by a ball, or a box with discrete features.

use svmcert_common::rounding::norm_from_squares;
use svmcert_common::{Ball, Bounds, Group, Neighbourhood, SparseRow};

use super::{Domain, Frame, Unused, ball, discrete};
use crate::algebra::simd::dot;

/// The groups that have a choice left.
fn open_groups(domain: &Neighbourhood) -> impl Iterator<Item = &Group> + Clone {
    domain.discrete.groups.iter().filter(|group| group.members.len() > 1)
}

fn is_box(domain: &Neighbourhood) -> bool {
    domain.ball.is_none() && open_groups(domain).next().is_none()
}

impl Domain for Neighbourhood {
    fn features(&self) -> usize {
        self.bounds.features()
    }

    fn size(&self) -> usize {
        let lists = self.ball.as_ref().map_or(2, |ball| if ball.sphere.is_some() { 6 } else { 4 });
        let members: usize = open_groups(self).map(|group| group.members.len()).sum();
        lists * self.features() + members
    }

    fn points(&self) -> Option<f64> {
        let is_wide = |&j: &usize| self.bounds.low[j] < self.bounds.high[j];
        let grouped = open_groups(self).flat_map(discrete::columns).filter(is_wide).count();
        let is_finite = grouped > 0 && grouped == (0..self.features()).filter(is_wide).count();
        is_finite.then(|| open_groups(self).map(|group| group.members.len() as f64).product())
    }

    fn restore_groups(&self, point: &[f64], sample: &mut [f64]) {
        for group in &self.discrete.groups {
            sample[group.feature as usize] = group.nearest(point).value;
        }
    }

    fn nearly_holds(&self, point: &[f64]) -> bool {
        self.ball.iter().all(|own| ball::nearly_holds(own, point))
            && open_groups(self).all(|group| discrete::nearly_holds(group, &self.bounds, point))
    }

    fn centre(&self) -> Vec<f64> {
        let Some(own) = &self.ball else {
            let mut centre = self.bounds.centre();
            self.project(&mut centre);
            return centre;
        };
        ball::centre(own, &self.bounds)
    }

    fn project(&self, point: &mut [f64]) {
        if self.ball.is_some() {
            let frame = self.frame(|_| true, Unused::Ignored);
            point.copy_from_slice(&frame.locate(&frame.coordinates(point)));
        }
        open_groups(self).for_each(|group| group.place(group.nearest(point), point));
        self.bounds.clamp(point);
    }

    fn lowest_point(&self, slopes: &[f64]) -> Vec<f64> {
        if is_box(self) { self.bounds.lowest_point(slopes) } else { self.minimum(slopes).1 }
    }

    fn minimum(&self, slopes: &[f64]) -> (f64, Vec<f64>) {
        if self.ball.is_none() {
            return discrete::minimum(&self.bounds, open_groups(self), slopes);
        }
        let frame = self.frame(|feature| slopes[feature] != 0.0, Unused::Ignored);
        let linear = frame.free.iter().zip(&frame.radius).map(|(&j, r)| slopes[j] * r).collect();
        let (least, y) = frame.set.minimise(linear, &vec![0.0; frame.free.len()]);
        let mut point = frame.locate(&y);
        self.bounds.clamp(&mut point);
        (dot(slopes, &frame.centre) + least, point)
    }

    #[inline]
    fn range(&self, feature: usize) -> (f64, f64) {
        self.bounds.range(feature)
    }

    fn square_norm(&self) -> f64 {
        let of_ball = |ball: &Ball| {
            let norm = norm_from_squares(dot(&ball.centre, &ball.centre)) + ball.largest_radius();
            norm * norm
        };
        self.ball.as_deref().map_or(f64::INFINITY, of_ball).min(self.bounds.square_norm())
    }

    fn square_distances(&self) -> impl Fn(SparseRow<'_>, bool) -> (f64, f64) {
        let of_box = self.bounds.square_distances();
        let cut = self.ball.as_deref().map(|ball| (ball, ball.largest_radius()));
        move |vector, farthest| {
            let found = of_box(vector, farthest);
            let own = cut.map(|cut| ball::square_distance(cut, vector, farthest));
            own.filter(|own| (own.0 < found.0) == farthest && own.1.is_finite()).unwrap_or(found)
        }
    }

    fn frame(&self, used: impl Fn(usize) -> bool, unused: Unused) -> Frame {
        match &self.ball {
            Some(own) => ball::frame(own, &self.bounds, used, unused),
            None if is_box(self) => self.bounds.frame(used, unused),
            None => discrete::frame(&self.bounds, open_groups(self), used, unused),
        }
    }

    fn split(&self, feature: usize) -> [Option<Self>; 2] {
        match &self.ball {
            Some(own) => self.bounds.split(feature).map(|half| ball::part(own, half?)),
            None => discrete::split(&self.bounds, open_groups(self), feature),
        }
    }

    fn as_box(&mut self) -> Option<&mut Bounds> {
        is_box(self).then_some(&mut self.bounds)
    }
}
