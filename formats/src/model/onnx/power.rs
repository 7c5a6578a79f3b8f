//! `PowerTransformer`, which skl2onnx writes as both branches of its formula and masks between them.

use svmcert_common::Curve;

use super::features::FeatureTensor;
use super::graph::GraphReader;
use super::schema::{FLOAT, NodeProto};
use crate::Cause;

/// Below this, the branch that is masked out overflows near x = −1, and the graph gives NaN.
const LEAST_YEO_JOHNSON: f64 = -5.0;
/// The most nodes from the transformer's result to its first `Pow`.
const NODES_TO_POWER: usize = 9;

/// A part of a graph that is computed from one tensor.
#[derive(Clone)]
enum Pattern {
    Input,
    Constant(Vec<f64>),
    /// An operator with no attributes.
    Node(&'static str, Vec<Self>),
    /// An `Imputer` that puts zero in place of this value.
    Zeroed(f32, Box<Self>),
    /// A condition as 0 or 1.
    Mask(Box<Self>),
}

use Pattern::{Constant, Input, Mask, Zeroed};

fn node<const N: usize>(operator: &'static str, inputs: [Pattern; N]) -> Pattern {
    Pattern::Node(operator, inputs.into())
}

fn one() -> Pattern {
    node("Div", [Input, Input])
}

/// `difference / exponents`, and the logarithm that would replace it if an exponent were zero.
fn branch(difference: Pattern, exponents: &[f64], logarithm: Pattern) -> Pattern {
    let all = |value| Constant(vec![value; exponents.len()]);
    let power = Zeroed(f32::INFINITY, node("Div", [difference, Constant(exponents.into())]).into());
    node("Add", [node("Mul", [power, all(1.0)]), node("Mul", [logarithm, all(0.0)])])
}

fn power(base: &Pattern, exponents: &[f64]) -> Pattern {
    node("Pow", [base.clone(), Constant(exponents.into())])
}

fn box_cox(lambdas: &[f64]) -> Pattern {
    let logarithm = Zeroed(f32::NAN, node("Log", [Input]).into());
    branch(node("Sub", [power(&Input, lambdas), one()]), lambdas, logarithm)
}

/// The exponent of Yeo-Johnson for negative numbers.
fn mirrored(lambda: f64) -> f64 {
    f64::from(2.0 - lambda as f32)
}

fn yeo_johnson(lambdas: &[f64]) -> Pattern {
    let others: Vec<f64> = lambdas.iter().copied().map(mirrored).collect();
    let (above, below) = (node("Add", [Input, one()]), node("Sub", [one(), Input]));
    let rising = node("Sub", [power(&above, lambdas), one()]);
    let falling = node("Sub", [one(), power(&below, &others)]);
    let is_negative = node("Less", [Input, node("Sub", [Input, Input])]);
    let masked = |branch: Pattern, mask: Pattern| {
        node("Mul", [Zeroed(f32::NAN, branch.into()), Mask(mask.into())])
    };
    let positive = branch(rising, lambdas, node("Log", [above]));
    let negative = branch(falling, &others, node("Neg", [node("Log", [below])]));
    node(
        "Add",
        [masked(positive, node("Not", [is_negative.clone()])), masked(negative, is_negative)],
    )
}

impl<'a> GraphReader<'a> {
    /// The transformer whose result is this node's, if it is one.
    pub(super) fn power_transformer(
        &mut self,
        last: &'a NodeProto,
        depth: usize,
    ) -> Result<Option<FeatureTensor>, Cause> {
        let is_sum = last.standard_operator() == "Add" && self.producer(last.input(1)).is_some();
        let chain = std::iter::successors(Some(last), |node| self.producer(node.input(0)));
        let power = chain.take(NODES_TO_POWER + 1).find(|node| node.operator == "Pow");
        let Some(power) = power.filter(|_| is_sum) else { return Ok(None) };
        let (result, lambdas) = (&last.outputs[0], self.constant(power.input(1))?.1);
        self.reserve(16 * lambdas.len())?;
        let shifted = self.producer(power.input(0)).map_or("", |sum| sum.input(0));
        let is_box_cox = self.matches(result, &box_cox(&lambdas), power.input(0));
        if !is_box_cox && !self.matches(result, &yeo_johnson(&lambdas), shifted) {
            return Ok(None);
        }
        // The graph takes other branches for these, and not always the right ones.
        let is_whole = |lambda: f64| lambda.fract() == 0.0 || mirrored(lambda).fract() == 0.0;
        if lambdas.iter().any(|&lambda| lambda != 1.0 && is_whole(lambda)) {
            return Err(Cause::Unsupported("a PowerTransformer with a whole number as a lambda"));
        }
        if !is_box_cox && lambdas.iter().any(|&lambda| lambda < LEAST_YEO_JOHNSON) {
            let what = "a PowerTransformer with a lambda under -5, whose graph can give NaN,";
            return Err(Cause::Unsupported(what));
        }
        let mut tensor =
            self.features_of(if is_box_cox { power.input(0) } else { shifted }, depth)?;
        if tensor.width() != lambdas.len() {
            let what = "a PowerTransformer on a whole data frame, of which skl2onnx gives it one \
                column unless it is in a ColumnTransformer,";
            return Err(Cause::Unsupported(what));
        }
        let curve = if is_box_cox { Curve::BoxCox } else { Curve::YeoJohnson };
        tensor.bend(lambdas.iter().copied().map(curve).collect())?;
        Ok(Some(tensor))
    }

    /// Whether the tensor `name` is the pattern, computed from the tensor `input`.
    fn matches(&mut self, name: &str, pattern: &Pattern, input: &str) -> bool {
        let node = self.producer(name);
        let (is_own, inputs) = match (pattern, node) {
            (Input, _) => return name == input,
            (Constant(expected), _) => {
                let found = self.constant(name);
                return found.is_ok_and(|(shape, values)| shape.len() == 1 && values == *expected);
            }
            (_, None) => return false,
            (Pattern::Node(operator, inputs), Some(node)) => {
                (node.standard_operator() == *operator && node.attributes.is_empty(), &inputs[..])
            }
            (Zeroed(value, inner), Some(node)) => {
                let replaced = node.attribute("replaced_value_float").map(|own| own.float);
                let is_own = node.standard_operator() == "Imputer"
                    && replaced
                        .is_some_and(|own| own == *value || (own.is_nan() && value.is_nan()))
                    && node.floats("imputed_value_floats") == [0.0];
                (is_own, std::slice::from_ref(&**inner))
            }
            (Mask(inner), Some(node)) => (node.casts_to(FLOAT), std::slice::from_ref(&**inner)),
        };
        let names = node.map_or(&[][..], |node| &node.inputs);
        is_own
            && names.len() == inputs.len()
            && names.iter().zip(inputs).all(|(name, own)| self.matches(name, own, input))
    }
}
