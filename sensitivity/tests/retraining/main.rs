//! The derivatives against retraining with a solver that shares no code with them.

mod differences;
mod hypotheses;
mod noise;
mod oracle;
mod refusals;
