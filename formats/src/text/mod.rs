//! A stream of numbered lines, parsed in parallel.
//!
//! While one batch of lines is parsed, in chunks, the next is read into a second buffer. Both are
//! small enough to stay in cache. Holding a whole file instead
//! would cost about as much in page faults as parsing it does.

mod lines;

use std::io::Read;
use std::mem::{replace, swap};

use memchr::{memchr, memrchr2};
use rayon::prelude::*;

use crate::limits::{MAX_BLANK_LINES, MAX_HELD_BYTES, MAX_LINE_BYTES, MAX_LINES};
use crate::{Cause, Error};
pub(crate) use lines::{Lines, Quoting, is_blank};
use lines::{closed_length, count_line_ends};

/// How many lines decide a file's format and separator.
pub(crate) const SNIFFED_LINES: usize = 32;
/// The bytes that identify a binary format.
const HEAD_BYTES: usize = 8;
/// The text that one task parses.
const CHUNK_BYTES: usize = 128 << 10;
/// The chunks that are read at once.
const BATCH_CHUNKS: usize = 8;
/// The most text that is read ahead to see more than a table's start.
const SPREAD_BYTES: usize = 16 << 20;

/// The part of a file that is still to be parsed.
pub(crate) struct Text<'a> {
    reader: Box<dyn Read + Send + 'a>,
    /// `buffer[start..whole]` is whole lines, and the start of another follows.
    buffer: Vec<u8>,
    start: usize,
    whole: usize,
    line: u64,
    bytes_read: u64,
    /// Counted as they are read, which is far quicker than taking them.
    lines_read: usize,
    /// Those in the latest batches that held nothing else.
    blank_lines: usize,
    byte_limit: u64,
    exhausted: bool,
    unterminated: bool,
    quoting: Option<Quoting>,
}

impl<'a> Text<'a> {
    pub fn new(reader: impl Read + Send + 'a, byte_limit: u64) -> Self {
        Self {
            reader: Box::new(reader),
            buffer: Vec::new(),
            start: 0,
            whole: 0,
            line: 0,
            bytes_read: 0,
            lines_read: 0,
            blank_lines: 0,
            byte_limit,
            exhausted: false,
            unterminated: false,
            quoting: None,
        }
    }

    /// From here on, a line goes on past the breaks in its quoted cells.
    pub fn join_quoted_lines(&mut self, quoting: Quoting) {
        self.quoting = Some(quoting);
        if !self.exhausted {
            self.whole = self.start + closed_length(self.lines().rest, self.quoting);
        }
    }

    /// An error at the last line that was taken.
    pub fn error_here(&self, cause: impl Into<Cause>) -> Error {
        cause.into().at(self.line.max(1))
    }

    /// Refuses a file, once it is read, that may have been cut within its last line.
    pub fn check_terminated(&self) -> Result<(), Error> {
        if self.unterminated { Err(self.error_here(Cause::Unterminated)) } else { Ok(()) }
    }

    /// The first few bytes of a file of which nothing has been taken.
    pub fn head(&mut self) -> Result<&[u8], Error> {
        self.peek_bytes(HEAD_BYTES)
    }

    /// At least the next `count` bytes of a binary file, or all that are left, without taking them.
    pub fn peek_bytes(&mut self, count: usize) -> Result<&[u8], Error> {
        while self.buffer.len() < count
            && self.read((count - self.buffer.len()).min(CHUNK_BYTES * BATCH_CHUNKS))?
        {}
        Ok(&self.buffer)
    }

    /// Takes the next `count` bytes of such a file, or all that are left.
    pub fn take_bytes(&mut self, count: usize) -> Result<Vec<u8>, Error> {
        let found = self.peek_bytes(count)?.len();
        let rest = self.buffer.split_off(count.min(found));
        Ok(replace(&mut self.buffer, rest))
    }

    /// All of such a file, without taking it.
    pub fn peek_all(&mut self) -> Result<&[u8], Error> {
        if self.peek_bytes(MAX_HELD_BYTES + 1)?.len() > MAX_HELD_BYTES {
            return Err(Cause::TooLong { what: "the file", limit: MAX_HELD_BYTES as u64 }.into());
        }
        Ok(&self.buffer)
    }

    /// Takes all of such a file.
    pub fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        self.peek_all()?;
        self.take_bytes(MAX_HELD_BYTES)
    }

    /// Refuses a compressed file that has, or says that it has, too many bytes.
    pub fn check_size(&self, bytes: u64) -> Result<(), Error> {
        let (what, limit) = ("the decompressed file", self.byte_limit);
        if bytes > limit { Err(Cause::TooLong { what, limit }.into()) } else { Ok(()) }
    }

    /// Adds `wanted` bytes to the buffer, and says whether there were as many.
    fn read(&mut self, wanted: usize) -> Result<bool, Error> {
        self.buffer.try_reserve(wanted)?;
        let length = (&mut self.reader).take(wanted as u64).read_to_end(&mut self.buffer)?;
        self.bytes_read += length as u64;
        self.check_size(self.bytes_read).map(|()| length == wanted)
    }

    /// Takes the next line that is not blank.
    pub fn next_line(&mut self) -> Result<Option<(u64, Vec<u8>)>, Error> {
        loop {
            let mut lines = self.lines();
            let found = lines.next().map(|(number, line)| (number, line.to_vec()));
            (self.start, self.line) = (self.whole - lines.rest.len(), lines.number);
            if found.is_some() || self.exhausted {
                return Ok(found);
            }
            self.fill()?;
        }
    }

    /// Up to `count` of the next lines that are not blank, without taking them.
    pub fn peek(&mut self, count: usize) -> Result<Vec<(u64, &[u8])>, Error> {
        let mut found = self.lines().take(count).count();
        while found < count && !self.exhausted && self.whole - self.start <= MAX_LINE_BYTES {
            let searched = self.whole - self.start;
            self.fill()?;
            let added = Lines { rest: &self.buffer[searched..self.whole], ..self.lines() };
            found += added.take(count).count();
        }
        Ok(self.lines().take(count).collect())
    }

    /// Reads far ahead, and gives the lines that `keep` chooses by their position and their number
    /// in all, without taking any.
    pub fn peek_spread(
        &mut self,
        keep: impl Fn(usize, usize) -> bool,
    ) -> Result<Vec<(u64, &[u8])>, Error> {
        while !self.exhausted && self.whole - self.start < SPREAD_BYTES {
            self.fill()?;
        }
        let count = self.lines().count();
        Ok(self.lines().enumerate().filter(|line| keep(line.0, count)).map(|line| line.1).collect())
    }

    /// Parses the rest in chunks on the current rayon pool, and merges the results in order.
    pub fn parse<P: Send>(
        &mut self,
        parse: impl Fn(Lines<'_>) -> Result<P, Error> + Sync,
        mut merge: impl FnMut(P) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (mut batch, mut parsed) = (Vec::new(), Vec::new());
        while self.start < self.whole || !self.exhausted || !parsed.is_empty() {
            swap(&mut batch, &mut self.buffer);
            self.buffer.clear();
            self.buffer.extend_from_slice(&batch[self.whole..]);
            let chunks = self.split(&batch[self.start..self.whole]);
            (self.start, self.whole) = (0, 0);
            let serial = || {
                parsed.into_iter().try_for_each(|chunk: Result<P, Error>| merge(chunk?))?;
                self.fill()
            };
            let (merged, next) =
                rayon::join(serial, || chunks.into_par_iter().map(&parse).collect());
            merged?;
            parsed = next;
        }
        Ok(())
    }

    fn lines(&self) -> Lines<'_> {
        Lines {
            rest: &self.buffer[self.start..self.whole],
            number: self.line,
            quoting: self.quoting,
        }
    }

    /// Takes whole lines, as chunks.
    fn split<'t>(&mut self, text: &'t [u8]) -> Vec<Lines<'t>> {
        // Most tables have no quotes, and need no search for them in every line.
        let quoting = self.quoting.filter(|_| memchr(b'"', text).is_some());
        let (mut chunks, mut lines) =
            (Vec::new(), Lines { rest: text, number: self.line, quoting });
        while !lines.rest.is_empty() {
            let start = lines.clone();
            while start.rest.len() - lines.rest.len() < CHUNK_BYTES.min(start.rest.len()) {
                lines.take_line();
            }
            chunks
                .push(Lines { rest: &start.rest[..start.rest.len() - lines.rest.len()], ..start });
        }
        self.line = lines.number;
        chunks
    }

    /// Drops what was taken, and reads a further batch.
    fn fill(&mut self) -> Result<(), Error> {
        if self.exhausted {
            return Ok(());
        }
        self.buffer.drain(..self.start);
        (self.start, self.whole) = (0, self.whole - self.start);
        loop {
            let before = self.buffer.len();
            if !self.read(CHUNK_BYTES * BATCH_CHUNKS)? {
                self.unterminated = self.ends_within_a_line();
                (self.whole, self.exhausted) = (self.buffer.len(), true);
                return Ok(());
            }
            let fresh = &self.buffer[before..];
            let lines = count_line_ends(fresh);
            self.blank_lines = if is_blank(fresh) { self.blank_lines + lines } else { 0 };
            self.lines_read += lines;
            Cause::limit("blank lines in a row", self.blank_lines, MAX_BLANK_LINES)?;
            Cause::limit("lines", self.lines_read, MAX_LINES)?;
            // A CR at the very end may be half of a CRLF.
            if let Some(end) = memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh)) {
                let added = closed_length(&self.buffer[self.whole..=before + end], self.quoting);
                self.whole += added;
                if added > 0 {
                    return Ok(());
                }
            }
            if self.buffer.len() - self.whole > MAX_LINE_BYTES {
                return Err(Cause::TooLong { what: "a line", limit: MAX_LINE_BYTES as u64 }.into());
            }
        }
    }

    fn ends_within_a_line(&self) -> bool {
        let last = self.buffer.iter().rfind(|byte| !b" \t".contains(byte));
        last.is_some_and(|byte| !b"\r\n".contains(byte))
    }
}

/// The parts of a line between white space.
pub(crate) fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

/// The first word, and what follows it.
pub(crate) fn split_word(line: &[u8]) -> (&[u8], &[u8]) {
    let line = line.trim_ascii_start();
    line.split_at(line.iter().position(u8::is_ascii_whitespace).unwrap_or(line.len()))
}

/// A label or a name.
pub(crate) fn to_string(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
