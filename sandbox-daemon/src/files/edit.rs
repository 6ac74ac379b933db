//! Replaces text in a file's bytes. Whatever lies outside a match stays as it was, valid UTF-8 or
//! not.

use memchr::{memchr, memchr_iter, memmem, memrchr};

const LINES_NAMED: usize = 8;

#[derive(Debug, PartialEq, Eq)]
pub struct Edited {
    pub content: Vec<u8>,
    pub replacements: usize,
    /// Where the first replacement starts.
    pub line: usize,
}

/// Replaces `old` by `new`. LF and CRLF match each other, and new lines end like the line on which
/// the match starts. The error is a sentence for the model.
pub fn edit(
    content: &[u8],
    old: &str,
    new: &str,
    replace_all: bool,
    size_limit: usize,
) -> Result<Edited, String> {
    let old = old.replace("\r\n", "\n");
    let new_lf = new.replace("\r\n", "\n");
    if old.is_empty() {
        return Err(
            "The old text is empty. Quote the text to replace, or write the whole file.".to_owned(),
        );
    }
    if old == new_lf {
        return Err("The old and new text are the same.".to_owned());
    }
    let view = LfView::of(content);
    let starts = view.matches(&old, replace_all)?;
    let new_crlf = new_lf.replace('\n', "\r\n");
    let mut edited = Vec::with_capacity(content.len());
    let mut copied = 0;
    let mut endings = Endings::of(content);
    for &start in &starts {
        let from = view.original(start);
        let to = view.original(start + old.len());
        edited.extend_from_slice(&content[copied..from]);
        let is_crlf = endings.is_crlf_at(from);
        let replacement = if is_crlf { &new_crlf } else { &new_lf };
        edited.extend_from_slice(replacement.as_bytes());
        copied = to;
        if edited.len() > size_limit {
            return Err(format!(
                "The result would be over the limit of {size_limit} bytes."
            ));
        }
    }
    edited.extend_from_slice(&content[copied..]);
    Ok(Edited {
        content: edited,
        replacements: starts.len(),
        line: view.line(starts[0]),
    })
}

/// The content with each CRLF as LF.
struct LfView {
    bytes: Vec<u8>,
    /// The positions in `bytes` of the line feeds that lost a carriage return.
    shortened: Vec<usize>,
}

impl LfView {
    fn of(content: &[u8]) -> Self {
        let mut view = Self {
            bytes: Vec::with_capacity(content.len()),
            shortened: Vec::new(),
        };
        let mut copied = 0;
        for position in memmem::find_iter(content, b"\r\n") {
            view.bytes.extend_from_slice(&content[copied..position]);
            view.shortened.push(view.bytes.len());
            copied = position + 1;
        }
        view.bytes.extend_from_slice(&content[copied..]);
        view
    }

    fn original(&self, position: usize) -> usize {
        position + self.shortened.partition_point(|feed| *feed < position)
    }

    fn line(&self, position: usize) -> usize {
        memchr_iter(b'\n', &self.bytes[..position]).count() + 1
    }

    /// Where each match to replace starts. Never empty.
    fn matches(&self, old: &str, replace_all: bool) -> Result<Vec<usize>, String> {
        let starts: Vec<usize> = memmem::find_iter(&self.bytes, old).collect();
        let Some(&first) = starts.first() else {
            return Err(self.explain_absence(old));
        };
        // A second match may overlap the first, which `find_iter` would not report.
        if replace_all || memmem::find(&self.bytes[first + 1..], old.as_bytes()).is_none() {
            return Ok(starts);
        }
        let lines: Vec<String> = starts
            .iter()
            .take(LINES_NAMED)
            .map(|start| self.line(*start).to_string())
            .collect();
        Err(format!(
            "The old text occurs {} times (line {}{}). Quote more of its surroundings, or set replace_all.",
            starts.len().max(2),
            lines.join(", "),
            if starts.len() > LINES_NAMED {
                ", ..."
            } else {
                ""
            },
        ))
    }

    fn explain_absence(&self, old: &str) -> String {
        let first_line = old.lines().map(str::trim).find(|line| !line.is_empty());
        match first_line.and_then(|line| memmem::find(&self.bytes, line.as_bytes())) {
            Some(position) => format!(
                "The old text was not found. Its first line is at line {}, but the indentation or what follows \
                 differs. Read that part again and quote it exactly.",
                self.line(position)
            ),
            None => {
                "The old text was not found. Read the file again and quote it exactly, without line numbers.".into()
            }
        }
    }
}

/// Finds line endings at rising positions, in one pass however long the lines are.
struct Endings<'a> {
    content: &'a [u8],
    next: Option<usize>,
    last: Option<usize>,
}

impl<'a> Endings<'a> {
    fn of(content: &'a [u8]) -> Self {
        Self {
            content,
            next: memchr(b'\n', content),
            last: memrchr(b'\n', content),
        }
    }

    /// A last line that has no ending goes by the one before it.
    fn is_crlf_at(&mut self, position: usize) -> bool {
        if self.next.is_some_and(|feed| feed < position) {
            self.next = memchr(b'\n', &self.content[position..]).map(|offset| position + offset);
        }
        self.next
            .or(self.last)
            .is_some_and(|feed| self.content[..feed].ends_with(b"\r"))
    }
}
