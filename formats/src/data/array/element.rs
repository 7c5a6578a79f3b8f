//! Decodes an array's elements, whose type has NumPy's name, such as `<f8`.

use npyz::half::f16;
use npyz::{DType, Deserialize, TypeChar, TypeRead, TypeStr};

use crate::Cause;
use crate::text::to_string;

/// Gives `None` for bytes that are no value of the type.
type Decode<T> = Box<dyn Fn(&[u8]) -> Option<T>>;

pub enum Decoder {
    Number(Decode<f64>),
    Text(Decode<String>),
}

impl Decoder {
    pub fn new(name: &TypeStr) -> Result<Self, Cause> {
        let number = |decode: Option<_>| decode.map(Self::Number);
        let decoder = match (name.type_char(), name.size_field()) {
            (TypeChar::Object, _) => {
                return Err(Cause::Pickle("convert the array with astype(float) or astype(str)"));
            }
            (TypeChar::Bool, _) => number(decode::<bool, _>(name, f64::from)),
            (TypeChar::Uint, 1) => number(decode::<u8, _>(name, f64::from)),
            (TypeChar::Uint, 2) => number(decode::<u16, _>(name, f64::from)),
            (TypeChar::Uint, 4) => number(decode::<u32, _>(name, f64::from)),
            (TypeChar::Uint, _) => number(decode(name, |x: u64| x as f64)),
            (TypeChar::Int, 1) => number(decode::<i8, _>(name, f64::from)),
            (TypeChar::Int, 2) => number(decode::<i16, _>(name, f64::from)),
            (TypeChar::Int, 4) => number(decode::<i32, _>(name, f64::from)),
            (TypeChar::Int, _) => number(decode(name, |x: i64| x as f64)),
            (TypeChar::Float, 2) => number(decode(name, f16::to_f64)),
            (TypeChar::Float, 4) => number(decode::<f32, _>(name, f64::from)),
            (TypeChar::Float, _) => number(decode(name, |x: f64| x)),
            (TypeChar::ByteStr, _) => decode(name, |x: Vec<u8>| to_string(&x)).map(Self::Text),
            _ => decode(name, |x: String| x).map(Self::Text),
        };
        let expected = "an array of booleans, integers, floats or text";
        decoder.ok_or_else(|| Cause::expected(expected, name.to_string().as_bytes()))
    }

    /// An element as a label, unless it is missing.
    pub fn label(&self, bytes: &[u8]) -> Option<String> {
        match self {
            Self::Number(decode) => decode(bytes).filter(|x| x.is_finite()).map(|x| x.to_string()),
            Self::Text(decode) => decode(bytes).filter(|text| !text.is_empty()),
        }
    }
}

/// Reads a `T` and converts it, if the named type is `T`.
fn decode<T: Deserialize + 'static, U>(
    name: &TypeStr,
    convert: impl Fn(T) -> U + 'static,
) -> Option<Decode<U>> {
    let reader = T::reader(&DType::new_scalar(name.clone())).ok()?;
    Some(Box::new(move |bytes| reader.read_one(bytes).ok().map(&convert)))
}
