//! The parts of `onnx.proto` that are read, and typed access to them.

use prost::Message;

use crate::Cause;
use crate::error::quote;

/// Element types, as `TensorProto.DataType` numbers them.
pub const FLOAT: i32 = 1;
pub const INT32: i32 = 6;
pub const INT64: i32 = 7;
pub const STRING: i32 = 8;
pub const BOOL: i32 = 9;
pub const DOUBLE: i32 = 11;

#[derive(Message)]
pub struct ModelProto {
    #[prost(message, optional, tag = "7")]
    pub graph: Option<GraphProto>,
}

#[derive(Message)]
pub struct GraphProto {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<NodeProto>,
    #[prost(message, repeated, tag = "5")]
    pub constants: Vec<TensorProto>,
    #[prost(message, repeated, tag = "11")]
    pub inputs: Vec<ValueInfoProto>,
    #[prost(message, repeated, tag = "12")]
    pub outputs: Vec<ValueInfoProto>,
}

#[derive(Message)]
pub struct NodeProto {
    #[prost(string, repeated, tag = "1")]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub outputs: Vec<String>,
    #[prost(string, tag = "3")]
    pub name: String,
    #[prost(string, tag = "4")]
    pub operator: String,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<AttributeProto>,
    #[prost(string, tag = "7")]
    pub domain: String,
}

#[derive(Message)]
pub struct AttributeProto {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(float, tag = "2")]
    pub float: f32,
    #[prost(int64, tag = "3")]
    pub int: i64,
    #[prost(string, tag = "4")]
    pub string: String,
    #[prost(float, repeated, tag = "7")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "8")]
    pub ints: Vec<i64>,
    #[prost(string, repeated, tag = "9")]
    pub strings: Vec<String>,
}

#[derive(Message)]
pub struct TensorProto {
    #[prost(int64, repeated, tag = "1")]
    pub shape: Vec<i64>,
    #[prost(int32, tag = "2")]
    pub element: i32,
    #[prost(float, repeated, tag = "4")]
    pub floats: Vec<f32>,
    #[prost(int64, repeated, tag = "7")]
    pub ints: Vec<i64>,
    #[prost(string, tag = "8")]
    pub name: String,
    #[prost(bytes = "vec", tag = "9")]
    pub raw: Vec<u8>,
    #[prost(double, repeated, tag = "10")]
    pub doubles: Vec<f64>,
}

#[derive(Message)]
pub struct ValueInfoProto {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, optional, tag = "2")]
    pub kind: Option<TypeProto>,
}

#[derive(Message)]
pub struct TypeProto {
    #[prost(message, optional, tag = "1")]
    pub tensor: Option<TensorTypeProto>,
}

#[derive(Message)]
pub struct TensorTypeProto {
    #[prost(int32, tag = "1")]
    pub element: i32,
    #[prost(message, optional, tag = "2")]
    pub shape: Option<TensorShapeProto>,
}

#[derive(Message)]
pub struct TensorShapeProto {
    #[prost(message, repeated, tag = "1")]
    pub axes: Vec<Dimension>,
}

#[derive(Message)]
pub struct Dimension {
    #[prost(int64, tag = "1")]
    pub length: i64,
}

impl NodeProto {
    /// The operator, or nothing if another domain gives its name another meaning.
    pub fn standard_operator(&self) -> &str {
        if matches!(self.domain.as_str(), "" | "ai.onnx" | "ai.onnx.ml") {
            &self.operator
        } else {
            ""
        }
    }

    /// An input's name, which is empty if it is left out.
    pub fn input(&self, position: usize) -> &str {
        self.inputs.get(position).map_or("", String::as_str)
    }

    pub fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.attributes.iter().rfind(|attribute| attribute.name == name)
    }

    pub fn int(&self, name: &str) -> i64 {
        self.attribute(name).map_or(0, |attribute| attribute.int)
    }

    pub fn ints(&self, name: &str) -> &[i64] {
        self.attribute(name).map_or(&[], |attribute| &attribute.ints)
    }

    pub fn floats(&self, name: &str) -> Vec<f64> {
        self.attribute(name).iter().flat_map(|a| &a.floats).map(|&x| x.into()).collect()
    }

    pub fn has_post_transform(&self) -> bool {
        self.attribute("post_transform").is_some_and(|attribute| attribute.string != "NONE")
    }

    pub fn casts_to(&self, element: i32) -> bool {
        self.standard_operator() == "Cast" && self.int("to") == i64::from(element)
    }

    /// Places a cause at this node, unless it is at another already.
    pub fn locate(&self, cause: Cause) -> Cause {
        if let Cause::InNode { .. } = cause {
            return cause;
        }
        let [name, operator] = [&self.name, &self.operator].map(|text| quote(text.as_bytes()));
        Cause::InNode { name, operator, cause: Box::new(cause) }
    }
}

impl TensorProto {
    /// The elements, in row-major order.
    pub fn values(&self) -> Result<Vec<f64>, Cause> {
        let (quads, octets) = (self.raw.as_chunks().0.iter(), self.raw.as_chunks().0.iter());
        let values: Vec<f64> = match self.element {
            FLOAT => quads
                .map(|&raw| f32::from_le_bytes(raw))
                .chain(self.floats.clone())
                .map(f64::from)
                .collect(),
            DOUBLE => {
                octets.map(|&raw| f64::from_le_bytes(raw)).chain(self.doubles.clone()).collect()
            }
            INT64 => octets
                .map(|&raw| i64::from_le_bytes(raw))
                .chain(self.ints.clone())
                .map(|x| x as f64)
                .collect(),
            _ => return Err(Cause::Unsupported("a constant that is not float, double or int64")),
        };
        let expected =
            self.shape.iter().fold(1_usize, |count, &axis| count.saturating_mul(size(axis)));
        Cause::count("values of a constant, stored in the file itself", expected, values.len())?;
        Ok(values)
    }
}

impl ValueInfoProto {
    /// The element type and any number of columns that it states, if it is a matrix.
    pub fn matrix(&self) -> Option<(i32, Option<usize>)> {
        let tensor = self.kind.as_ref()?.tensor.as_ref()?;
        match &tensor.shape.as_ref()?.axes[..] {
            [_, columns] => {
                Some((tensor.element, (columns.length > 0).then(|| size(columns.length))))
            }
            _ => None,
        }
    }
}

/// A count. A negative one is larger than any limit.
pub fn size(count: i64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}
