//! Follows a certificate's steps, and finds which sets of conditions cannot all fail at one point.
//!
//! Each branch supposes that some point of its domain has a value at or below the level, and ends with
//! a bound that contradicts that.

use std::rc::Rc;

use svmcert_certificate::{Condition, Numbers, Shape, Step, View};
use svmcert_common::Kernel;

use crate::ball::Ball;
use crate::cubic::Cubic;
use crate::domain::Domain;
use crate::form::{Anchor, Form};
use crate::frame::Frame;
use crate::model::Model;
use crate::objective::{Objective, Requirement};
use crate::real::{Ends, real};
use crate::region::Region;
use crate::votes::tie_resolution;
use crate::{Failure, Task, ensure, separable};

/// The most work for one certificate. A unit is about a nanosecond.
const MAX_WORK: f64 = 1e12;
/// The most numbers in the branches that wait their turn, and in one matrix.
const MAX_NUMBERS: usize = 1 << 25;
/// The longest side of a matrix that is factorised.
const MAX_SIDE: usize = 2560;

pub const DAMAGED: &str = "the certificate is damaged";
pub const MISFIT: &str = "a step of the certificate does not fit the model or the region";
const UNIT_CUBE: Ends = [-1.0, 1.0];

/// The steps of a certificate. None stands for one that could not be read.
pub type Steps<'a> = &'a mut dyn Iterator<Item = Option<Step>>;

#[derive(Clone)]
struct Branch {
    domain: Domain,
    /// The sum in question once it has been chosen, and its level.
    question: Option<(Rc<Objective>, f64)>,
}

pub struct Reader<'a> {
    pub model: &'a Model,
    pub task: Task<'a>,
    /// For a member of a mean, the part that takes the place of the task's region.
    pub part: Option<&'a Region>,
    /// The least that a regressor's score may be, and that its negation may be.
    pub limits: Ends,
    pub steps: Steps<'a>,
    pub work: f64,
}

/// Adds to the work on one certificate, up to its limit.
fn spend(total: &mut f64, work: f64) -> Result<(), Failure> {
    *total += work;
    ensure(*total < MAX_WORK, "the certificate needs more work than the checker allows")
}

/// The same for a branch of `size` numbers, while so many others are `waiting`.
pub fn spend_on_branch(total: &mut f64, size: usize, waiting: usize) -> Result<(), Failure> {
    spend(total, 50.0 * size as f64)?;
    ensure(
        waiting * size <= MAX_NUMBERS,
        "the certificate's tree is deeper than the checker allows",
    )
}

impl Reader<'_> {
    /// The conditions that each claim needed.
    pub fn claims(&mut self) -> Result<Vec<Vec<Condition>>, Failure> {
        let mut proved = Vec::new();
        while let Some(step) = self.steps.next() {
            let Some(Step::Claim { eps, conditions }) = step else { return Err(DAMAGED.into()) };
            ensure(
                eps >= self.task.eps && eps.is_finite(),
                "the certificate is for a smaller radius",
            )?;
            let is_short = conditions.len() <= 2 * self.model.parts.classes.len().max(1);
            ensure(is_short && conditions.iter().all(|&own| self.model.has(own)), MISFIT)?;
            self.spend(
                200.0 * (self.task.data.features() + self.model.columns.len() + 1000) as f64,
            )?;
            let domain = self.model.steps.image(
                self.part
                    .map_or_else(|| Region::new(Task { eps, ..self.task }, 1.0), Region::clone),
            );
            let requirements = conditions.iter().map(|&own| self.requirement(own, &domain));
            let requirements: Vec<_> = requirements.collect::<Result<_, _>>()?;
            let used = self.tree(domain, &requirements)?;
            proved.push(
                conditions.into_iter().zip(used).filter(|own| own.1).map(|own| own.0).collect(),
            );
        }
        Ok(proved)
    }

    fn spend(&mut self, work: f64) -> Result<(), Failure> {
        spend(&mut self.work, work)
    }

    fn next(&mut self) -> Result<Step, Failure> {
        self.steps.next().flatten().ok_or(DAMAGED.into())
    }

    fn requirement(
        &mut self,
        condition: Condition,
        domain: &Domain,
    ) -> Result<Requirement, Failure> {
        let (model, plain) =
            (self.model, |scores| Requirement { scores, ..Requirement::default() });
        Ok(match condition {
            Condition::Pair { class, rival } => plain(model.pair(class.into(), rival.into())),
            Condition::Score { is_upper, threshold } => {
                let excess = (real(self.limits[usize::from(is_upper)]) - threshold).high();
                Requirement {
                    scores: vec![(0, if is_upper { -1.0 } else { 1.0 })],
                    threshold,
                    excess,
                }
            }
            Condition::Sums { class, rival } => {
                let mut size = 0.0_f64;
                for (class, sign) in [(class, 1.0), (class, -1.0), (rival, 1.0), (rival, -1.0)] {
                    let (sum, length) = (model.sum(class.into(), sign), domain.largest_norm());
                    let (objective, margin) =
                        self.combine(&[plain(sum.clone())], &[1.0], length)?;
                    self.spend(pass_work(model, &objective, domain))?;
                    let form = Form::new(model, &objective, Frame::new(domain, true), Anchor::Mean);
                    let lower = form.lines(&vec![0.0; domain.ends.len()]).min(0.0);
                    let by_lines = (real(lower) / form.level(-1.0, 1).min(0.0) + margin).high();
                    let terms: f64 = sum.iter().map(|own| model.margin(own.0, length)[1]).sum();
                    size = size.max(by_lines.min(1.001 * terms + margin));
                }
                let scores = [model.sum(class.into(), 1.0), model.sum(rival.into(), -1.0)].concat();
                Requirement {
                    excess: tie_resolution(model.parts.classes.len(), size),
                    ..plain(scores)
                }
            }
        })
    }

    fn combine(
        &mut self,
        all: &[Requirement],
        weights: &[f64],
        length: f64,
    ) -> Result<(Rc<Objective>, f64), Failure> {
        ensure(
            weights.len() == all.len() && weights.iter().all(|own| (0.0..=2.0).contains(own)),
            MISFIT,
        )?;
        let parts: Vec<_> =
            all.iter().zip(weights.iter().copied()).filter(|part| part.1 > 0.0).collect();
        let scores = parts.iter().flat_map(|part| &part.0.scores);
        self.spend(
            scores.map(|own| 100.0 * (self.model.parts.scores[own.0].rows.len() + 1) as f64).sum(),
        )?;
        let (objective, level) = Objective::new(self.model, &parts, length).ok_or(MISFIT)?;
        ensure(level.is_finite(), "the model's runtime can overflow in the region")?;
        Ok((Rc::new(objective), level))
    }

    /// Follows one claim's tree. Returns which of the requirements it needed.
    fn tree(&mut self, domain: Domain, all: &[Requirement]) -> Result<Vec<bool>, Failure> {
        let (length, n, mut used) =
            (domain.largest_norm(), domain.ends.len(), vec![all.len() == 1; all.len()]);
        let size =
            2 * n + 64 + domain.groups.iter().map(|own| 2 * own.members.len() + 8).sum::<usize>();
        let question = if all.len() == 1 { Some(self.combine(all, &[1.0], length)?) } else { None };
        let mut waiting = vec![Branch { domain, question }];
        while let Some(Branch { mut domain, question }) = waiting.pop() {
            spend_on_branch(&mut self.work, size, waiting.len())?;
            match (self.next()?, question) {
                (Step::Split { feature, at }, question) if (feature as usize) < n => {
                    let [below, above] = domain.split(feature as usize, at);
                    waiting.extend(
                        [above, below].map(|domain| Branch { domain, question: question.clone() }),
                    );
                }
                (Step::Empty, _) => {
                    let is_empty = domain.ball.is_some_and(|ball| ball.misses(&domain.ends));
                    ensure(
                        is_empty,
                        "a part of the region that the certificate calls empty is not",
                    )?;
                }
                (Step::Combine(weights), None) => {
                    waiting.push(Branch {
                        question: Some(self.combine(all, &weights, length)?),
                        domain,
                    });
                    used.iter_mut().zip(weights).for_each(|(used, weight)| *used |= weight > 0.0);
                }
                (Step::Monotone { view, point, faces }, Some((objective, mut level))) => {
                    let view = View { shape: Shape::Box, ..view };
                    let form = self.form(&objective, &mut domain, &mut level, view)?;
                    let slopes = form
                        .derivatives(&form.frame.numbers(&point, UNIT_CUBE), level)
                        .ok_or(MISFIT)?;
                    // From a point under the level, the way to those faces is downhill and stays under it.
                    for &j in form
                        .frame
                        .free
                        .iter()
                        .filter(|&&j| faces.get(j).is_some_and(|&face| face != 0))
                    {
                        let slope = if faces[j] < 0 { slopes[j] } else { -slopes[j] };
                        ensure(
                            slope.low() > 0.0,
                            "a score is not monotone where the certificate says so",
                        )?;
                        domain.ends[j] = [domain.ends[j][usize::from(faces[j] > 0)]; 2];
                    }
                    waiting.push(Branch { domain, question: Some((objective, level)) });
                }
                (step, Some((objective, level))) => {
                    let holds = self.bound(step, &objective, domain, level)?;
                    ensure(holds, "a bound does not clear the runtime's rounding")?;
                }
                (_, None) => return Err(MISFIT.into()),
            }
        }
        Ok(used)
    }

    fn form<'a>(
        &mut self,
        objective: &Objective,
        domain: &mut Domain,
        level: &mut f64,
        view: View,
    ) -> Result<Form<'a>, Failure>
    where
        Self: 'a,
    {
        if view.shape == Shape::Box {
            (domain.ball, domain.groups) = (None, Vec::new());
        }
        self.spend(pass_work(self.model, objective, domain))?;
        *level = objective.hold_unused(self.model, domain, *level);
        let anchor = if view.divides { Anchor::Always } else { Anchor::Mean };
        Ok(Form::new(self.model, objective, Frame::new(domain, view.shape == Shape::Whole), anchor))
    }

    /// Whether a leaf shows that the objective is above the level.
    fn bound(
        &mut self,
        step: Step,
        objective: &Objective,
        mut domain: Domain,
        mut level: f64,
    ) -> Result<bool, Failure> {
        let view = match step {
            Step::Screen => {
                let domain = screened(domain, objective.kernel);
                self.spend(pass_work(self.model, objective, &domain))?;
                let form =
                    Form::new(self.model, objective, Frame::new(&domain, true), Anchor::Middle);
                return Ok(form.lines(&vec![0.0; domain.ends.len()]) > form.level(level, 1));
            }
            Step::Intervals => {
                self.spend(4.0 * (objective.rows.len() * (domain.ends.len() + 100)) as f64)?;
                return Ok(separable::intervals(self.model, objective, &domain) > level);
            }
            Step::Lines { view, .. }
            | Step::Diagonal { view, .. }
            | Step::Vertices { view, .. }
            | Step::Rounds { view, .. } => view,
            _ => return Err(MISFIT.into()),
        };
        let mut form = self.form(objective, &mut domain, &mut level, view)?;
        let (frame, is_plain) = (&form.frame, form.denominator().is_none());
        let (n, m, at) = (frame.free.len(), form.origins.len(), |point: &Numbers| {
            frame.numbers(point, UNIT_CUBE)
        });
        let vertices = || frame.vertices().filter(|own| own.0).map(|own| own.1).ok_or(MISFIT);
        let mut factorise = |side: usize, times: usize| {
            ensure(
                side <= MAX_SIDE && n * m <= MAX_NUMBERS,
                "the certificate needs a larger matrix than the checker allows",
            )?;
            self.spend(
                times as f64
                    * (side * side * (n + m) / 8 + (20 * n + domain.ends.len() + 1000) * m) as f64,
            )
        };
        let lower = match step {
            Step::Lines { point, .. } => return Ok(form.lines(&at(&point)) > form.level(level, 1)),
            Step::Diagonal { point, weights, .. } if is_plain => {
                form.diagonal(&at(&point), &frame.numbers(&weights, [1e-4, 1.0]))
            }
            Step::Vertices { point, pairs: false, .. } if is_plain => {
                form.least_vertex(&at(&point), &vertices()?)
            }
            Step::Vertices { point, pairs: true, .. } => {
                factorise(n, 1)?;
                form.least_pair(&at(&point), &vertices()?)
            }
            Step::Rounds { count, in_terms, cubic, .. }
                if !in_terms || (is_plain && cubic.is_none()) =>
            {
                factorise(if in_terms { m } else { n }, usize::from(count) + 1)?;
                self.spend(
                    cubic.as_ref().map_or(0.0, |own| {
                        (own.terms.len() as f64).powi(2) * (n + 50) as f64 / 8.0
                    }),
                )?;
                let (rows, level, mut holds) =
                    (form.slopes.dense(&frame.free), form.level(level, 2), false);
                let cubic =
                    cubic.map(|own| Cubic::new(&form, &rows, &own).ok_or(MISFIT)).transpose()?;
                for _ in 0..count {
                    let Step::Round(round) = self.next()? else { return Err(DAMAGED.into()) };
                    holds = holds
                        || form.round(&round, (&rows, in_terms), cubic.as_ref(), level).ok_or(
                            "the certificate's multipliers do not make a quadratic convex",
                        )?;
                }
                return Ok(holds);
            }
            _ => return Err(MISFIT.into()),
        };
        Ok(lower > form.level(level, 2))
    }
}

/// About the work of making a form, and of a few passes over it.
fn pass_work(model: &Model, objective: &Objective, Domain { ends, ball, groups }: &Domain) -> f64 {
    let vectors = model.projection.as_ref().map_or(&*model.parts.vectors, |own| &own.folded);
    let entries: usize = objective.rows.iter().map(|&row| vectors.row(row).values.len() + 50).sum();
    let minima =
        ball.as_ref().map_or(100, |ball| if ball.sphere.is_some() { 50_000 } else { 1000 });
    let members: usize =
        groups.iter().map(|group| group.members.len() + ends.len() / groups.len()).sum();
    (10 * entries + minima * ends.len() + 20 * members * objective.rows.len()) as f64
}

/// The simpler set on which the screen works: the box alone, or a ball with no box and no sphere. Only
/// for a linear kernel does the ball keep its box and its radii.
fn screened(Domain { mut ends, ball, .. }: Domain, kernel: Kernel) -> Domain {
    let ball = ball.map(|ball| {
        let mut ball = Ball { sphere: None, ..Rc::unwrap_or_clone(ball) };
        if kernel != Kernel::Linear {
            let radius = ball.largest_radius();
            ball.radii.fill(radius);
            ends = ball
                .centre
                .iter()
                .map(|c| [(c - radius).next_down(), (c + radius).next_up()])
                .collect();
        }
        Rc::new(ball)
    });
    Domain { ends, ball, groups: Vec::new() }
}
