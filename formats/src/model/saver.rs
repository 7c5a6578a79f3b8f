//! SAVer's models: a header, the coefficients, the dense vectors and the biases, as words with
//! line ends anywhere between them.

use svmcert_common::limits::{MAX_CLASSES, MAX_FEATURES, MAX_VECTORS};
use svmcert_common::{Invalid, Kernel, Rule, ZeroVote};

use crate::model::scores::{expansions, pair_count};
use crate::raw_model::RawModel;
use crate::rows::{Layout, RawRows};
use crate::text::{Lines, Text, split_word, to_string, words};
use crate::{Cause, Error, number};

pub(crate) fn read(text: &mut Text<'_>) -> Result<RawModel, Error> {
    let mut header = HeaderWords { text, line: (0, Vec::new()), taken: 0 };
    header.next(|_ovo| Ok(()))?;
    let features = header.size("features", "a number of features", MAX_FEATURES)?;
    let class_count = header.size("classes", "a number of classes", MAX_CLASSES)?;
    let kernel = header.kernel()?;
    let (mut classes, mut counts, mut total) = (Vec::new(), Vec::new(), 0_usize);
    for _ in 0..class_count {
        classes.push(header.next(|name| Ok(to_string(name)))?);
        counts.push(header.next(|word| {
            let count = number::whole(word, "a class's number of vectors")?;
            total = Cause::limit("support vectors", total.saturating_add(count), MAX_VECTORS)?;
            Ok(count)
        })?);
    }

    let mut body = Parameters::new(features, total, class_count);
    let HeaderWords { line: (number, line), taken, .. } = header;
    body.merge(&Numbers::parse([(number, &line[taken..])].into_iter())?)?;
    text.parse(|lines: Lines<'_>| Numbers::parse(lines), |numbers| body.merge(&numbers))?;
    if body.found < body.expected {
        let (what, Parameters { expected, found, .. }) = ("numbers", body);
        return Err(text.error_here(Cause::Truncated { what, expected, found }));
    }
    text.check_terminated()?;
    body.complete();
    // A two-class file swaps its class lines but not its vectors. That needs no care, since its
    // one score takes every vector with the one row of coefficients.
    let coefficient = |vector: usize, other: usize| body.coefficients[other * total + vector];
    let scores = expansions(&counts, &body.biases, coefficient);
    let rule = Rule::Vote(ZeroVote::First);
    Ok(RawModel::new(kernel, classes, scores, rule, body.vectors, Layout::Dense(features)))
}

/// The header's words, one at a time.
struct HeaderWords<'t, 'a> {
    text: &'t mut Text<'a>,
    line: (u64, Vec<u8>),
    taken: usize,
}

impl HeaderWords<'_, '_> {
    fn next<T>(&mut self, parse: impl FnOnce(&[u8]) -> Result<T, Cause>) -> Result<T, Error> {
        while self.line.1[self.taken..].trim_ascii_start().is_empty() {
            let line = self.text.next_line()?;
            let ended = || self.text.error_here(Cause::expected("the rest of the header", b""));
            (self.line, self.taken) = (line.ok_or_else(ended)?, 0);
        }
        let (word, rest) = split_word(&self.line.1[self.taken..]);
        self.taken = self.line.1.len() - rest.len();
        parse(word).map_err(|cause| cause.at(self.line.0))
    }

    /// A count from 1 to `limit`.
    fn size(
        &mut self,
        what: &'static str,
        expected: &'static str,
        limit: usize,
    ) -> Result<usize, Error> {
        self.next(|word| match number::whole(word, expected)? {
            0 => Err(Invalid::Empty(what).into()),
            size => Cause::limit(what, size, limit),
        })
    }

    fn kernel(&mut self) -> Result<Kernel, Error> {
        let kernel = match self.next(|word| Ok(word.to_vec()))?.as_slice() {
            b"linear" => Kernel::Linear,
            b"rbf" => {
                let wrong = |word: &[u8]| Cause::expected("the numeric value of gamma", word);
                Kernel::Rbf {
                    gamma: self.next(|word| number::finite(word).map_err(|_| wrong(word)))?,
                }
            }
            b"polynomial" => {
                let degree = self.next(number::degree)?;
                Kernel::Polynomial { gamma: 1.0, coef0: self.next(number::finite)?, degree }
            }
            other => {
                let expected = "the kernel linear, rbf or polynomial (the format has no sigmoid)";
                return Err(Cause::expected(expected, other).at(self.line.0));
            }
        };
        kernel.validate().map_err(|invalid| self.text.error_here(invalid))?;
        Ok(kernel)
    }
}

/// Some lines of numbers, as a row each.
#[derive(Default)]
struct Numbers {
    rows: RawRows,
    /// Each line's number, and how many numbers it has.
    lines: Vec<(u64, usize)>,
}

impl Numbers {
    fn parse<'a>(lines: impl Iterator<Item = (u64, &'a [u8])>) -> Result<Self, Error> {
        let mut parsed = Self::default();
        for (number, line) in lines {
            let count = parsed.parse_line(line).map_err(|cause| cause.at(number))?;
            parsed.rows.end_row();
            parsed.lines.push((number, count));
        }
        Ok(parsed)
    }

    fn parse_line(&mut self, line: &[u8]) -> Result<usize, Cause> {
        if let Some(count) = self.rows.parse_plain(line, b' ') {
            return Ok(count);
        }
        words(line).try_fold(0, |count, word| {
            self.rows.push(count, number::finite(word)?);
            Ok(count + 1)
        })
    }
}

/// Sorts the numbers into their three parts. Memory follows the numbers found, never the header.
#[derive(Default)]
struct Parameters {
    features: usize,
    /// The positions among the numbers where the vectors and the biases start.
    vectors_start: usize,
    biases_start: usize,
    expected: usize,
    found: usize,
    coefficients: Vec<f64>,
    vectors: RawRows,
    biases: Vec<f64>,
}

impl Parameters {
    fn new(features: usize, vectors: usize, classes: usize) -> Self {
        let vectors_start = vectors * (classes - 1);
        let biases_start = vectors_start + vectors * features;
        let expected = biases_start + pair_count(classes);
        Self { features, vectors_start, biases_start, expected, ..Self::default() }
    }

    fn merge(&mut self, numbers: &Numbers) -> Result<(), Error> {
        for (row, &(number, count)) in numbers.lines.iter().enumerate() {
            if self.found + count > self.expected {
                return Err(Cause::Surplus { what: "numbers", expected: self.expected }.at(number));
            }
            let coefficients = self.vectors_start.min(self.found + count);
            self.coefficients.try_reserve(coefficients - self.coefficients.len())?;
            self.vectors.reserve(1, count)?;
            for (column, value) in numbers.rows.row(row) {
                self.place(self.found + column, value);
            }
            self.found += count;
        }
        Ok(())
    }

    /// Stores a number. Those skipped since the last are zero.
    #[inline]
    fn place(&mut self, position: usize, value: f64) {
        if position < self.vectors_start {
            self.coefficients.resize(position, 0.0);
            self.coefficients.push(value);
        } else if position < self.biases_start {
            let column = self.reach(position);
            self.vectors.push(column, value);
        } else {
            self.biases.resize(position - self.biases_start, 0.0);
            self.biases.push(value);
        }
    }

    /// Ends the vectors before a position, and gives its column.
    #[inline]
    fn reach(&mut self, position: usize) -> usize {
        let mut column = position - self.vectors_start - self.vectors.len() * self.features;
        while column >= self.features {
            self.vectors.end_row();
            column -= self.features;
        }
        column
    }

    /// Fills in the zeros at the end of each part.
    fn complete(&mut self) {
        self.coefficients.resize(self.vectors_start, 0.0);
        self.reach(self.biases_start);
        self.biases.resize(self.expected - self.biases_start, 0.0);
    }
}
