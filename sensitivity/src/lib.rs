//! Derivatives of an SVM with respect to its training data.
