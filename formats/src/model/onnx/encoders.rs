//! The nodes that take categories and missing values: encoders and imputers.
//!
//! onnxruntime's Python binding turns whatever a column of objects holds into text, so a missing
//! category reaches the graph as `nan`, `None` or `<NA>`.

use std::collections::{BTreeMap, HashMap};

use svmcert_common::{Field, MISSING};

use super::column::{Column, Stage};
use super::features::{Element, FeatureTensor};
use super::graph::GraphReader;
use super::schema::{BOOL, NodeProto};
use crate::Cause;
use crate::categories::{NAN, OTHER_GAPS};

/// Larger whole numbers can round to the same f32, or to the same f64.
const EXACT_SINGLE: f64 = (1 << 24) as f64;
const EXACT_DOUBLE: f64 = (1_u64 << 53) as f64;

/// Which of an encoder's keys each value of a field is.
struct Matches {
    field: Field,
    /// Each code that has a key, with that key's position. The codes ascend.
    keys: Vec<(f64, usize)>,
    /// How many keys the encoder has.
    count: usize,
}

impl GraphReader<'_> {
    /// A column for each category.
    pub(super) fn one_hot(
        &mut self,
        node: &NodeProto,
        tensor: &mut FeatureTensor,
    ) -> Result<(), Cause> {
        let takes_unknown = node.attribute("zeros").is_none_or(|zeros| zeros.int != 0);
        let names = ["cats_strings", "cats_int64s", ""];
        let (feature, Matches { keys, count, .. }) =
            self.categories(node, tensor, names, takes_unknown)?;
        let mut cases = vec![Vec::new(); count];
        keys.into_iter().for_each(|(code, key)| cases[key].push((code, 1.0)));
        let columns = cases.into_iter().map(|cases| Column::Encoded { cases, otherwise: 0.0 });
        *tensor = FeatureTensor::encoded(feature, columns.collect(), Element::Single);
        tensor.is_nested = true;
        Ok(())
    }

    /// A `LabelEncoder`, which stands for `OrdinalEncoder` and `TargetEncoder`. It refuses nothing.
    pub(super) fn label_encoder(
        &mut self,
        node: &NodeProto,
        tensor: &mut FeatureTensor,
    ) -> Result<(), Cause> {
        let (values, otherwise, element) = if node.attribute("values_floats").is_some() {
            let default = node.attribute("default_float").map_or(0.0, |own| own.float.into());
            (node.floats("values_floats"), default, Element::Single)
        } else {
            let values = node.ints("values_int64s").iter().map(|&value| value as f64);
            let default = node.attribute("default_int64").map_or(-1, |own| own.int);
            (values.collect(), default as f64, Element::Integer)
        };
        if node.attribute("default_tensor").is_some() {
            return Err(Cause::Unsupported("a default that is a tensor"));
        }
        let names = ["keys_strings", "keys_int64s", "keys_floats"];
        let (feature, Matches { keys, count, .. }) = self.categories(node, tensor, names, true)?;
        Cause::count("numbers for the categories", count, values.len())?;
        let cases = keys.into_iter().map(|(code, key)| (code, values[key])).collect();
        *tensor =
            FeatureTensor::encoded(feature, vec![Column::Encoded { cases, otherwise }], element);
        Ok(())
    }

    /// Records the field that an encoder takes, and returns its feature too.
    /// `names` are the node's attributes for keys that are text, integers and floats.
    fn categories(
        &mut self,
        node: &NodeProto,
        tensor: &FeatureTensor,
        [texts, integers, floats]: [&str; 3],
        takes_unknown: bool,
    ) -> Result<(u32, Matches), Cause> {
        let ([column], None) = (&tensor.columns[..], &tensor.pipeline.projection) else {
            return Err(Cause::Unsupported("an encoder of several columns, or of a projection,"));
        };
        let mut matches = match column {
            Column::Text(imputer) => {
                let keys = node.attribute(texts).map_or(&[][..], |own| &own.strings);
                self.reserve(keys.iter().map(|key| 16 + key.len()).sum())?;
                match_texts(keys, imputer.as_ref(), takes_unknown)?
            }
            &Column::Number { stage: Stage::Whole | Stage::Real | Stage::Truncated, gap } => {
                let has_floats = tensor.is_single() && node.ints(integers).is_empty();
                let keys = match has_floats {
                    true => node.floats(floats),
                    false => node.ints(integers).iter().map(|&key| key as f64).collect(),
                };
                self.reserve(16 * keys.len())?;
                let limit =
                    if tensor.pipeline.steps.is_empty() { EXACT_DOUBLE } else { EXACT_SINGLE };
                if keys.iter().any(|key| key.abs() >= limit) {
                    return Err(Cause::Unsupported(
                        "a category too large to be told from the next",
                    ));
                }
                // An encoder of integers drops a float's fraction, and NaN becomes any integer.
                // Whether NaN equals a key that is NaN depends on the encoder's version.
                let takes_nan = has_floats && !keys.iter().any(|key| key.is_nan());
                let gap = gap.filter(|gap| takes_nan || gap.is_finite());
                let gap = if has_floats { gap } else { gap.map(f64::trunc) };
                match_numbers(&keys, has_floats, gap, takes_unknown)?
            }
            _ => return Err(Cause::Unsupported("encoding a column that a step has changed")),
        };
        matches.field.takes_unknown = takes_unknown;
        if matches.field.known == 0 {
            return Err(Cause::expected("categories of its input's type", b""));
        }
        let feature = tensor.pipeline.columns[0];
        self.record(feature, matches.field.clone())?;
        Ok((feature, matches))
    }

    /// Replaces NaN.
    pub(super) fn impute(
        &mut self,
        node: &NodeProto,
        tensor: &mut FeatureTensor,
    ) -> Result<(), Cause> {
        // skl2onnx casts NaN to the least integer, which no sample has.
        if tensor.element == Element::Integer && node.int("replaced_value_int64") == i64::MIN {
            return Ok(());
        }
        if !node.attribute("replaced_value_float").is_some_and(|own| own.float.is_nan()) {
            return Err(Cause::Unsupported("a SimpleImputer whose missing_values is a number"));
        }
        if tensor.columns.iter().any(|column| column.stage() == Some(Stage::Partial)) {
            return Err(Cause::Unsupported("a SimpleImputer after a logarithm, a root or Box-Cox"));
        }
        // onnxruntime has no imputer for doubles, and a projection spreads a gap over every column.
        if tensor.is_single() && tensor.pipeline.projection.is_none() {
            let fills = tensor.broadcast(node.floats("imputed_value_floats"))?;
            for (column, fill) in tensor.columns.iter_mut().zip(fills) {
                column.map(|value| if value.is_nan() { fill } else { value });
            }
        }
        Ok(())
    }

    /// `Where(Cast(LabelEncoder(text)), LabelEncoder(0), text)`, which is a `SimpleImputer` of text.
    pub(super) fn impute_text(
        &mut self,
        node: &NodeProto,
        depth: usize,
    ) -> Result<FeatureTensor, Cause> {
        let encoder =
            |name| self.producer(name).filter(|own| own.standard_operator() == "LabelEncoder");
        let cast = self.producer(node.input(0)).filter(|cast| cast.casts_to(BOOL));
        let test = cast.and_then(|cast| encoder(cast.input(0))).filter(|test| {
            let default = test.attribute("default_int64").map(|own| own.int);
            (test.input(0), test.ints("values_int64s"), default) == (node.input(2), &[1], Some(0))
        });
        let only = |node: &NodeProto, name| match &node.attribute(name)?.strings[..] {
            [only] => Some(only.clone()),
            _ => None,
        };
        let fill = encoder(node.input(1)).filter(|fill| fill.ints("keys_int64s") == [0]);
        let texts = test.and_then(|test| only(test, "keys_strings"));
        let texts = texts.zip(fill.and_then(|fill| only(fill, "values_strings")));
        let other = || Cause::Unsupported("this operator");
        let (fill, texts) = fill.zip(texts).ok_or_else(other)?;
        let is_zero = self.constant(fill.input(0))?.1 == [0.0];
        let mut tensor = self.features_of(node.input(2), depth)?;
        match &mut tensor.columns[..] {
            [Column::Text(imputer @ None)] if is_zero => *imputer = Some(texts.into()),
            _ => return Err(other()),
        }
        Ok(tensor)
    }
}

impl FeatureTensor {
    /// Adds up one-hot columns, as for infrequent categories.
    pub fn sum(&mut self) -> Result<(), Cause> {
        let (feature, mut sums) = (self.pipeline.columns[0], BTreeMap::new());
        for (column, &own) in self.columns.iter().zip(&self.pipeline.columns) {
            match column {
                Column::Encoded { cases, otherwise: 0.0 } if self.is_nested && own == feature => {
                    // MISSING becomes the least integer, so the codes stay in order.
                    for &(code, value) in cases {
                        sums.entry(code as i64).or_insert((code, 0.0)).1 += value;
                    }
                }
                _ => {
                    return Err(Cause::Unsupported("a sum of anything but one field's categories"));
                }
            }
        }
        let column = Column::Encoded { cases: sums.into_values().collect(), otherwise: 0.0 };
        *self = Self::encoded(feature, vec![column], self.element);
        self.is_nested = true;
        Ok(())
    }
}

fn positions(keys: &[String]) -> Result<HashMap<&str, usize>, Cause> {
    let positions: HashMap<_, _> = keys.iter().map(String::as_str).zip(0..).collect();
    Cause::count("different categories", keys.len(), positions.len()).map(|()| positions)
}

fn match_texts(
    keys: &[String],
    imputer: Option<&[String; 2]>,
    takes_unknown: bool,
) -> Result<Matches, Cause> {
    let positions = positions(keys)?;
    let key = |text: &str| {
        let text = imputer.filter(|[marker, _]| marker == text).map_or(text, |[_, fill]| fill);
        positions.get(text).copied()
    };
    let marker = imputer.map(|[marker, _]| marker).filter(|own| !positions.contains_key(&own[..]));
    let mut field = Field::number(String::new());
    // `any` leaves out what stands for a gap, which a file may still have as text.
    let is_gap = |text: &String| text == NAN || (text.is_empty() && Some(text) == marker);
    let (gaps, own): (Vec<_>, Vec<_>) = keys.iter().chain(marker).cloned().partition(is_gap);
    field.known = own.len();
    field.categories = [own, gaps].concat();
    let gap = key(NAN);
    // A file does not say which kind of gap the graph would be given.
    let is_clear =
        OTHER_GAPS.into_iter().all(|other| key(other).is_none_or(|own| Some(own) == gap));
    field.takes_missing = is_clear && (gap.is_some() || takes_unknown);
    let codes = (0..).map(f64::from).zip(field.categories.iter().map(|text| key(text)));
    let codes = [(MISSING, gap)].into_iter().chain(codes);
    let matched = codes.filter_map(|(code, key)| Some((code, key?))).collect();
    Ok(Matches { field, keys: matched, count: keys.len() })
}

/// `gap` is the number that the encoder sees in place of a missing value.
fn match_numbers(
    keys: &[f64],
    has_floats: bool,
    gap: Option<f64>,
    takes_unknown: bool,
) -> Result<Matches, Cause> {
    // Adding zero turns −0 into 0, which the runtime takes for the same key.
    let name = |key: &f64| match has_floats {
        true => (*key as f32 + 0.0).to_string(),
        false => (key + 0.0).to_string(),
    };
    let names: Vec<String> = keys.iter().map(name).collect();
    let positions = positions(&names)?;
    let gap_key = gap.and_then(|gap| positions.get(&name(&gap)[..]).copied());
    let own: Vec<usize> = (0..keys.len()).filter(|&key| !keys[key].is_nan()).collect();
    let mut field = Field::number(String::new());
    field.categories = own.iter().map(|&key| names[key].clone()).collect();
    field.takes_missing = gap_key.is_some() || (gap.is_some() && takes_unknown);
    (field.known, field.is_whole, field.is_numeric) = (own.len(), true, true);
    let codes = gap_key.map(|key| (MISSING, key)).into_iter().chain((0..).map(f64::from).zip(own));
    Ok(Matches { field, keys: codes.collect(), count: keys.len() })
}
