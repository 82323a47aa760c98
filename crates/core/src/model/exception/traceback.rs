//! Reads Python's tracebacks, and Ray's form of them, out of a log.

const HEADER: &str = "Traceback (most recent call last):";
/// Stands for the header in a task's traceback, as in `ray::train() (pid=7, ip=10.0.0.2)`.
const TASK: &str = "ray::";
const CAUSE: &str = "The above exception was the direct cause of the following exception:";
const CONTEXT: &str = "During handling of the above exception, another exception occurred:";
/// These come before an error that does not end the program.
const ASIDES: [&str; 6] = [
    "Exception ignored ",
    "Exception in thread ",
    "Error in atexit.",
    "Exception in callback ",
    "future: <",
    "Unhandled error (suppress with",
];
const TRIAL: &str = "Trial task failed for trial ";
/// Another thread may print this many lines into a traceback.
const INTERRUPTIONS: usize = 2;

/// All that is printed about one error.
#[derive(Default)]
pub struct Report {
    /// In the order of the log.
    pub chain: Vec<Raised>,
    /// It has come up to the top level of the main program.
    pub is_of_main: bool,
    pub is_of_trial: bool,
    pub is_aside: bool,
    /// The program has caught it, and has handed it to `logging`.
    is_logged: bool,
    /// The lines that follow it in the log, other than tracebacks and what workers print.
    pub lines_after: usize,
}

pub struct Raised {
    pub line: String,
    pub link: Link,
}

/// What an exception has to do with the one before it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Link {
    #[default]
    None,
    /// It is part of that one's text.
    Inside,
    /// It was raised `from` that one.
    Cause,
    /// It was raised while that one was handled.
    Context,
}

impl Raised {
    pub fn is_rays(&self) -> bool {
        self.line.starts_with("ray.")
    }

    /// Whether its text goes on with a traceback.
    fn holds_another(&self) -> bool {
        let is_group = self.line.ends_with(" sub-exception)") || self.line.ends_with(" sub-exceptions)");
        is_group || (self.is_rays() && (self.line.contains(TASK) || self.line.ends_with(':')))
    }
}

#[derive(Default)]
struct Reader {
    reports: Vec<Report>,
    /// Of the next exception.
    link: Link,
    /// Frames are being read, and the exception comes after them.
    is_open: bool,
    /// The next frame is the outermost.
    follows_header: bool,
    /// The other lines since the last one of a traceback, and the latest of them.
    gap: usize,
    previous: String,
    /// All such lines so far.
    others: usize,
}

pub fn read(log: &str) -> Vec<Report> {
    let mut reader = Reader::default();
    log.lines().for_each(|line| reader.take(without_margin(without_colours(line).trim_end())));
    let Reader { mut reports, others, .. } = reader;
    reports.retain(|report| !report.chain.is_empty());
    reports.iter_mut().for_each(|report| report.lines_after = others - report.lines_after);
    reports
}

impl Reader {
    fn take(&mut self, line: &str) {
        match line {
            // Ray puts the name of the process, in brackets, before each line of a worker.
            _ if line.is_empty() || line.starts_with('(') => return,
            CAUSE => (self.link, self.is_open) = (Link::Cause, false),
            CONTEXT => (self.link, self.is_open) = (Link::Context, false),
            // A progress bar may have left its line unfinished.
            _ if line.ends_with(HEADER) => {
                self.is_open &= self.link != Link::None;
                self.open();
                self.follows_header = true;
            }
            _ if line.starts_with(TASK) => self.open(),
            _ if line.starts_with("  File \"") => self.frame(line),
            _ if line.starts_with([' ', '\t']) => return,
            _ if is_exception(line) && (self.is_open || (line.starts_with("ray.") && line.contains(TASK))) => {
                self.exception(line);
            }
            _ => return self.other(line),
        }
        self.gap = 0;
        self.previous.clear();
    }

    fn open(&mut self) {
        if !std::mem::replace(&mut self.is_open, true) && self.link == Link::None {
            let (is_aside, is_of_trial) = (is_aside(&self.previous), self.previous.contains(TRIAL));
            let is_logged = ["ERROR:", "WARNING:", "CRITICAL:"].iter().any(|it| self.previous.starts_with(it));
            self.reports.push(Report { is_aside, is_of_trial, is_logged, ..Report::default() });
        }
    }

    fn frame(&mut self, line: &str) {
        // A syntax error in the main file has no header, and no function.
        let is_syntax = !self.is_open && line.ends_with(|it: char| it.is_ascii_digit()) && !line.contains(" in ");
        self.open();
        let is_top = line.ends_with(", in <module>") || line.ends_with(", in _run_module_as_main");
        let is_of_main = (std::mem::take(&mut self.follows_header) && is_top) || is_syntax;
        if let Some(report) = self.reports.last_mut() {
            report.is_of_main |= is_of_main && !report.is_aside && !report.is_logged;
        }
    }

    fn exception(&mut self, line: &str) {
        self.open();
        let raised = Raised { line: line.to_owned(), link: self.link };
        self.link = if raised.holds_another() { Link::Inside } else { Link::None };
        (self.is_open, self.follows_header) = (raised.is_rays() && line.contains(TASK), false);
        if self.reports.is_empty() {
            // The log was cut in the middle of a chain.
            self.reports.push(Report::default());
        }
        if let Some(report) = self.reports.last_mut() {
            report.chain.push(raised);
            report.lines_after = self.others;
        }
    }

    fn other(&mut self, line: &str) {
        (self.gap, self.others) = (self.gap + 1, self.others + 1);
        line.clone_into(&mut self.previous);
        if self.gap > INTERRUPTIONS || is_aside(line) {
            (self.is_open, self.link) = (false, Link::None);
        }
    }
}

fn is_aside(introduction: &str) -> bool {
    ASIDES.iter().any(|words| introduction.contains(words))
}

/// Such as `KeyError: 'a'`, `socket.timeout` or `ray.exceptions.RayTaskError(OSError): …`, and not `INFO: done`.
pub fn is_exception(line: &str) -> bool {
    let name = line.split_once(": ").map_or(line.trim_end_matches(':'), |(name, _)| name);
    name.starts_with(|it: char| it.is_alphabetic() || it == '_')
        && name.chars().all(|it| it.is_alphanumeric() || "_.<>()".contains(it))
        && name.contains(char::is_lowercase)
        && name.trim_end_matches('.').contains(|it: char| it.is_uppercase() || it == '.')
}

/// An exception group is drawn with a line down its left side.
fn without_margin(line: &str) -> &str {
    let inner = line.strip_prefix("  ").map(str::trim_start);
    inner.and_then(|it| it.strip_prefix("| ").or(it.strip_prefix("+ "))).unwrap_or(line)
}

fn without_colours(line: &str) -> String {
    let mut parts = line.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(|it: char| it.is_ascii_alphabetic()).map_or("", |(_, text)| text));
    std::iter::once(first).chain(rest).collect()
}
