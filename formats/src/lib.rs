//! Reads users' files into the vocabulary of `svmcert_common`.
//!
//! [`load`] reads models and data together, because the number of features and the meaning of an
//! index depend on both. Formats and compression are told by content, and each file is read once
//! from start to end, so pipes work.
//!
//! ```no_run
//! # use svmcert_formats::{Error, ReadOptions, RegionOptions, load};
//! # fn run() -> Result<(), Error> {
//! let mut inputs = load(&["digits.model"], "digits-test.csv", &ReadOptions::default())?;
//! let clipped = RegionOptions { clip: Some([0.0, 1.0]), ..RegionOptions::default() };
//! let region = inputs.read_region(&clipped)?;
//! region.validate(&inputs.data, [0, 1, 2]).map_err(|invalid| inputs.explain(invalid))?;
//! # Ok(()) }
//! ```
//!
//! Each module uses only those below it.
//!
//! | Module | Job |
//! |---|---|
//! | `region`, `vary` | Build the region from `--clip`, `--domain`, `--vary` and the other region options |
//! | `inputs` | [`load`]: reads every file, runs the checks and builds the models and the data set |
//! | `checks` | Catches files that do not belong together: shifted indices, other units, or repeated scaling |
//! | `categories` | Which of a model's categories a cell stands for |
//! | `fields` | Gives categories the models' numbers for them, and finds the rows that lack a value |
//! | `model` | Readers of LIBSVM, LIBLINEAR, ONNX, SAVer and svmcert models, and of scale files |
//! | `data` | Readers of CSV, Parquet, xlsx, ARFF, svmlight, NumPy and IDX data, and of labels and weights |
//! | `requirements` | The classes and features that the models expect, which identify a table's columns |
//! | `raw_model`, `samples`, `rows` | What the readers return, with the file's own indices |
//! | `decision` | Turns a probability or a threshold into a boundary on a two-class score |
//! | `source`, `zip`, `text` | Open, hash and decompress a file, and parse its lines in parallel |
//! | `source_map` | A sample's line and a feature's name, for messages |
//! | `names`, `number`, `cell` | Match features by name, and parse numbers, booleans and missing values |
//! | `options`, `error`, [`limits`] | What the user can state, why input is refused, and size limits |

mod categories;
mod cell;
mod checks;
mod data;
mod decision;
mod error;
mod fields;
mod inputs;
pub mod limits;
mod model;
mod names;
mod number;
mod options;
mod raw_model;
mod region;
mod requirements;
mod rows;
mod samples;
mod source;
mod source_map;
mod text;
mod vary;
mod zip;

pub use data::weights::read_weights;
pub use decision::{LabelRule, Labelling, RuleError};
pub use error::{Cause, Error};
pub use inputs::{Inputs, NamedModel, load, load_both};
pub use model::native::trained::Trained;
pub use model::native::write::{ModelInfo, write_model};
pub use options::{DecimalMark, Decision, HasHeader, IndexBase, LabelColumn, ReadOptions, Scale};
pub use raw_model::SvmType;
pub use region::{ImageFrame, RegionOptions};
pub use source::{Role, Source};
pub use source_map::SourceMap;
pub use svmcert_common::Calibration;
