//! Text that is safe for a terminal: whatever a log or a status holds, it moves no cursor and sets no colour.

use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use regex::Regex;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Colours and window titles, which Ray's logs are full of. They are dropped whole, to leave no litter.
static SEQUENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)").expect("the pattern is valid")
});

/// Control codes, and the marks that reorder text or break a line.
pub fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn without_sequences(text: &str) -> std::borrow::Cow<'_, str> {
    SEQUENCE.replace_all(text, "")
}

/// One line, without control codes.
pub fn safe(text: &str) -> String {
    let visible = |it| match it {
        '\t' | '\n' | '\r' => ' ',
        _ if is_control(it) => char::REPLACEMENT_CHARACTER,
        _ => it,
    };
    without_sequences(text).chars().map(visible).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Bold,
    Dim,
    Good,
    Warning,
    Bad,
    /// Something to type, or something under way.
    Accent,
}

impl Tone {
    fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Bold => Style::new().bold(),
            Self::Dim => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default().bold(),
            Self::Accent => AnsiColor::Cyan.on_default(),
        }
    }

    pub fn of(self, text: impl AsRef<str>) -> Line {
        Line::default().with(self, text)
    }
}

/// One line of output. Text is made [`safe`] on its way in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    pub fn with(mut self, tone: Tone, text: impl AsRef<str>) -> Self {
        self.0.push((tone, safe(text.as_ref())));
        self
    }

    pub fn then(mut self, rest: impl Into<Line>) -> Self {
        self.0.extend(rest.into().0);
        self
    }

    /// In columns.
    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn padded(self, width: usize) -> Self {
        let missing = width.saturating_sub(self.width());
        self.then(" ".repeat(missing))
    }

    /// Ends in `…` if it is wider.
    pub fn cut(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut line = Self::default();
        for (tone, text) in self.0 {
            let (kept, rest) = split(&text, width.saturating_sub(line.width() + 1));
            line = line.with(tone, kept);
            if !rest.is_empty() {
                return line.with(tone, "…");
            }
        }
        line
    }

    pub fn render(&self, colour: bool) -> String {
        let span = |(tone, text): &(Tone, String)| match colour && !text.trim().is_empty() {
            true => format!("{0}{text}{0:#}", tone.style()),
            false => text.clone(),
        };
        self.0.iter().map(span).collect::<String>().trim_end().to_owned()
    }
}

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Tone::Plain.of(text)
    }
}

pub fn render(lines: &[Line], colour: bool) -> String {
    lines.iter().map(|line| line.render(colour) + "\n").collect()
}

/// Breaks a paragraph at spaces. A longer word stays whole, so that it can be copied.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in safe(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= width => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

fn split(text: &str, width: usize) -> (&str, &str) {
    let mut used = 0;
    let overflows = |(_, character): &(usize, char)| {
        used += character.width().unwrap_or(0);
        used > width
    };
    text.split_at(text.char_indices().find(overflows).map_or(text.len(), |(at, _)| at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_control_code_survives() {
        for (text, shown) in [
            ("\x1b[36m(actor pid=7)\x1b[0m done", "(actor pid=7) done"),
            ("\x1b]0;title\x07text", "text"),
            ("\x1b\x1b[0m[2J", "�[2J"),
            ("a\rb\nc\td", "a b c d"),
            ("\u{9b}2J\x08\x7f\u{202e}", "�2J���"),
        ] {
            assert_eq!(Line::from(text).render(true), shown);
        }
    }

    #[test]
    fn widths_count_columns() {
        assert_eq!(Tone::Bad.of("日本").then("語です").cut(7).render(false), "日本語…");
        assert_eq!(Line::from("fits").cut(4).render(false), "fits");
        assert_eq!(wrap("one two three-is-long a", 7), ["one two", "three-is-long", "a"]);
    }

    #[test]
    fn colour_is_only_added_on_request() {
        assert_eq!(Tone::Good.of("ok").render(true), "\x1b[32mok\x1b[0m");
        assert_eq!(Tone::Good.of("ok").render(false), "ok");
    }
}
