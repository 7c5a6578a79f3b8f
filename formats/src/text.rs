//! A stream of numbered lines, parsed in parallel.
//!
//! While one batch of lines is parsed, in chunks, the next is read into a second buffer. Both are
//! small enough to stay in cache. Holding a whole file instead
//! would cost about as much in page faults as parsing it does.

use std::io::Read;
use std::mem::{replace, swap};

use memchr::{memchr_iter, memchr2, memrchr2};
use rayon::prelude::*;

use crate::limits::{MAX_BLANK_LINES, MAX_HELD_BYTES, MAX_LINE_BYTES, MAX_LINES};
use crate::{Cause, Error};

/// How many lines decide a file's format and separator.
pub(crate) const SNIFFED_LINES: usize = 32;
/// What blank lines are made of. A spreadsheet's empty row is nothing but separators.
const BLANK: &[u8] = b"\n\r \t,;|\"";
/// The bytes that identify a binary format.
const HEAD_BYTES: usize = 8;
/// The text that one task parses.
const CHUNK_BYTES: usize = 128 << 10;
/// The chunks that are read at once.
const BATCH_CHUNKS: usize = 8;

/// Whole lines of text. As an iterator, it gives the number and the text of those not blank.
#[derive(Debug, Clone)]
pub(crate) struct Lines<'a> {
    rest: &'a [u8],
    /// The number of the line before `rest`.
    number: u64,
}

impl<'a> Iterator for Lines<'a> {
    type Item = (u64, &'a [u8]);

    fn next(&mut self) -> Option<Self::Item> {
        while !self.rest.is_empty() {
            let (length, with_end) = first_line(self.rest);
            let line = &self.rest[..length];
            self.rest = &self.rest[with_end..];
            self.number += 1;
            if !line.iter().all(|byte| BLANK.contains(byte)) {
                return Some((self.number, line));
            }
        }
        None
    }
}

/// The first line's length without and with its end, which is LF, CRLF or CR.
fn first_line(text: &[u8]) -> (usize, usize) {
    match memchr2(b'\n', b'\r', text) {
        Some(length) if text[length..].starts_with(b"\r\n") => (length, length + 2),
        Some(length) => (length, length + 1),
        None => (text.len(), text.len()),
    }
}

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

    /// Takes all of such a file.
    pub fn bytes(&mut self) -> Result<Vec<u8>, Error> {
        if self.peek_bytes(MAX_HELD_BYTES + 1)?.len() > MAX_HELD_BYTES {
            return Err(Cause::TooLong { what: "the file", limit: MAX_HELD_BYTES as u64 }.into());
        }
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
            let added = Lines { rest: &self.buffer[searched..self.whole], number: 0 };
            found += added.take(count).count();
        }
        Ok(self.lines().take(count).collect())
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
        Lines { rest: &self.buffer[self.start..self.whole], number: self.line }
    }

    /// Takes whole lines, as chunks.
    fn split<'t>(&mut self, mut text: &'t [u8]) -> Vec<Lines<'t>> {
        let mut chunks = Vec::new();
        while !text.is_empty() {
            let (number, mut length) = (self.line, 0);
            while length < CHUNK_BYTES.min(text.len()) {
                length += first_line(&text[length..]).1;
                self.line += 1;
            }
            chunks.push(Lines { rest: &text[..length], number });
            text = &text[length..];
        }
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
            let count = |end| memchr_iter(end, fresh).count();
            let lines = count(b'\n').max(count(b'\r'));
            let is_blank = fresh.iter().all(|byte| BLANK.contains(byte));
            self.blank_lines = if is_blank { self.blank_lines + lines } else { 0 };
            self.lines_read += lines;
            Cause::limit("blank lines in a row", self.blank_lines, MAX_BLANK_LINES)?;
            Cause::limit("lines", self.lines_read, MAX_LINES)?;
            // A CR at the very end may be half of a CRLF.
            if let Some(end) = memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh)) {
                self.whole = before + end + 1;
                return Ok(());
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
