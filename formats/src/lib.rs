//! Reads users' files into the vocabulary of `svmcert_common`.
//!
//! [`load`] reads models and data together, because the number of features and the meaning of an
//! index depend on both. Formats and compression are told by content, and each file is read once
//! from start to end, so pipes work.
//!
//! ```no_run
//! # use svmcert_formats::{Error, Options, RegionOptions, load};
//! # fn run() -> Result<(), Error> {
//! let mut inputs = load(&["digits.model"], "digits-test.csv", &Options::default())?;
//! let clipped = RegionOptions { clip: Some([0.0, 1.0]), ..RegionOptions::default() };
//! let region = inputs.read_region(&clipped)?;
//! region.validate(&inputs.data, [0, 1, 2]).map_err(|invalid| inputs.explain(invalid))?;
//! # Ok(()) }
//! ```

mod alignment;
mod array;
mod csv;
mod error;
mod feature_table;
mod header;
mod inputs;
mod label_file;
mod liblinear;
mod libsvm;
pub mod limits;
mod locator;
mod names;
mod native;
mod number;
mod onnx;
mod options;
mod raw_model;
mod region;
mod rows;
mod samples;
mod saver;
mod scale;
mod scores;
mod source;
mod svmlight;
mod text;
mod usage;
mod wanted;
mod weights;

pub use error::{Cause, Error};
pub use inputs::{Inputs, NamedModel, load, load_both};
pub use locator::Locator;
pub use native::write_model;
pub use options::{DecimalMark, Header, IndexBase, LabelColumn, Options};
pub use raw_model::SvmType;
pub use region::{Frame, RegionOptions};
pub use source::{Role, Source};
pub use weights::read_weights;
