//! `report.html`, read back and compared with the other files.

mod figures;
mod samples;
mod support;
mod tables;
mod trend;
