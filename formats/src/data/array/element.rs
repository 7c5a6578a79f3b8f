//! Decodes an array's elements, whose type has NumPy's name, such as `<f8`.

use npyz::half::f16;
use npyz::{DType, Deserialize, TypeChar, TypeRead, TypeStr};

use crate::Cause;
use crate::text::to_string;

/// Decodes the elements at some positions in the bytes. Taking many at once keeps it fast.
type Decode<T> = Box<dyn Fn(&[u8], &[usize]) -> Vec<T>>;

/// Bytes that are no value of the type give NaN, or no text.
pub enum Decoder {
    Number(Decode<f64>),
    Text(Decode<String>),
}

impl Decoder {
    pub fn new(name: &TypeStr) -> Result<Self, Cause> {
        let decoder = match (name.type_char(), name.size_field()) {
            (TypeChar::Object, _) => {
                return Err(Cause::Pickle("convert the array with astype(float) or astype(str)"));
            }
            (TypeChar::Bool, _) => number::<bool>(name, f64::from),
            (TypeChar::Uint, 1) => number::<u8>(name, f64::from),
            (TypeChar::Uint, 2) => number::<u16>(name, f64::from),
            (TypeChar::Uint, 4) => number::<u32>(name, f64::from),
            (TypeChar::Uint, _) => number(name, |x: u64| x as f64),
            (TypeChar::Int, 1) => number::<i8>(name, f64::from),
            (TypeChar::Int, 2) => number::<i16>(name, f64::from),
            (TypeChar::Int, 4) => number::<i32>(name, f64::from),
            (TypeChar::Int, _) => number(name, |x: i64| x as f64),
            (TypeChar::Float, 2) => number(name, f16::to_f64),
            (TypeChar::Float, 4) => number::<f32>(name, f64::from),
            (TypeChar::Float, _) => number(name, |x: f64| x),
            (TypeChar::ByteStr, _) => {
                decode(name, String::new(), |x: Vec<u8>| to_string(&x)).map(Self::Text)
            }
            _ => decode(name, String::new(), |x: String| x).map(Self::Text),
        };
        let expected = "an array of booleans, integers, floats or text";
        decoder.ok_or_else(|| Cause::expected(expected, name.to_string().as_bytes()))
    }

    /// The elements at some positions. Text gives NaN.
    pub fn numbers(&self, bytes: &[u8], positions: &[usize]) -> Vec<f64> {
        match self {
            Self::Number(decode) => decode(bytes, positions),
            Self::Text(_) => vec![f64::NAN; positions.len()],
        }
    }

    /// An element as a label, unless it is missing.
    pub fn label(&self, bytes: &[u8], position: usize) -> Option<String> {
        match self {
            Self::Number(decode) => {
                decode(bytes, &[position]).pop().filter(|x| x.is_finite()).map(|x| x.to_string())
            }
            Self::Text(decode) => decode(bytes, &[position]).pop().filter(|text| !text.is_empty()),
        }
    }
}

fn number<T: Deserialize + 'static>(
    name: &TypeStr,
    convert: impl Fn(T) -> f64 + 'static,
) -> Option<Decoder> {
    decode(name, f64::NAN, convert).map(Decoder::Number)
}

/// Reads elements as `T` and converts them, if that is the named type.
fn decode<T: Deserialize + 'static, U: Clone + 'static>(
    name: &TypeStr,
    invalid: U,
    convert: impl Fn(T) -> U + 'static,
) -> Option<Decode<U>> {
    let (reader, size) = (T::reader(&DType::new_scalar(name.clone())).ok()?, name.num_bytes()?);
    Some(Box::new(move |bytes, positions| {
        let read =
            |at: &usize| reader.read_one(&bytes[at * size..]).map_or(invalid.clone(), &convert);
        positions.iter().map(read).collect()
    }))
}
