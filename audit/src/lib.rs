//! Runs a file of checks, and gates them against thresholds and earlier runs.
