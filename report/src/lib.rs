//! Turns findings into a summary, a table and the files of a run's folder.
//!
//! Findings arrive one at a time and only a few are kept, so memory does not grow with the job:
//!
//! ```no_run
//! # use svmcert_common::{Findings, Job};
//! # use svmcert_report::{Error, Metadata, Report};
//! # fn run(job: &Job, metadata: Metadata, findings: &Findings) -> Result<(), Error> {
//! let mut report = Report::new(job, metadata, Some("run".as_ref()))?;
//! report.add(0, job.classifiers[0].samples[0], findings)?;
//! let summary = report.finish()?;
//! print!("{}", summary.table());
//! # Ok(()) }
//! ```
//!
//! - `report`: takes the findings in order. `sample` gives each radius's answer, and `tally` or
//!   `ranges` sums them up, also for each of the `groups`. `changes` has a table's changed fields.
//! - `summary` and `table`: `summary.json`, and its form on a terminal. `region` words the region.
//! - `files`: the run's other files, with their [`file_names`], written by `csv_file`, `npy` and `npz`.
//! - `certificates`, `matrix_reader` and [`compare`]: what `svmcert check` reads, and how it compares.
//! - `page`: `report.html`, with an audit's `history`. `html` is what all pages share.
//! - [`sensitivity`]: the outputs of `svmcert sensitivity`.

mod certificates;
mod changes;
pub mod compare;
mod csv_file;
mod error;
pub mod file_names;
mod files;
mod groups;
mod history;
mod html;
mod matrix_reader;
mod matrix_values;
mod npy;
mod npz;
mod page;
mod ranges;
mod region;
mod report;
mod sample;
pub mod sensitivity;
mod summary;
mod table;
mod table_options;
mod tally;

pub use certificates::CertificateReader;
pub use changes::{ChangedField, FieldFlips, changed_fields};
pub use csv_file::{Cell, CsvFile, spreadsheet_text};
pub use error::Error;
pub use groups::GroupSummary;
pub use history::{History, PastRun};
pub use html::{is_page, render_page};
pub use page::Trend;
pub use region::RegionSummary;
pub use report::Report;
pub use sample::{Answers, RangeAnswer, TaskAnswer};
pub use summary::{
    ClassifierSummary, InputFile, MedianRadii, Metadata, Question, RangeRow, Row, Summary,
};
pub use table::{number, printable, share};
pub use table_options::TableOptions;
