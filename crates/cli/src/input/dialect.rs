//! Where our parser, which follows YAML 1.2, and kubectl's differ on what a document may look like.

use std::borrow::Cow;
use std::collections::HashSet;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};
use rayward_api::yaml::Position;

use super::document::{Advice, ReadError};

/// To kubectl, a tab may indent a line between brackets, as in pasted JSON. Such tabs become spaces, one for one.
pub(super) fn without_harmless_tabs(document: &str) -> Cow<'_, str> {
    let spaced = |is_chosen: &dyn Fn(usize) -> bool| -> String {
        let lines = document.split_inclusive('\n').enumerate().map(|(index, line)| {
            let rest = if is_chosen(index + 1) { line.trim_start_matches([' ', '\t']) } else { line };
            " ".repeat(line.len() - rest.len()) + rest
        });
        lines.collect()
    };
    if !document.contains('\t') {
        return document.into();
    }
    let (all_spaced, mut bracketed, mut brackets, mut opened) = (spaced(&|_| true), HashSet::new(), 0, 0);
    let mut parser = Parser::new_from_str(&all_spaced);
    while let Some(Ok((event, span))) = parser.next_event() {
        let before = brackets;
        brackets = depth_after(&event, before);
        match (before, brackets) {
            (0, 1) => opened = span.start.line(),
            (1, 0) => bracketed.extend(opened + 1..=span.start.line()),
            _ => {}
        }
    }
    spaced(&|line| bracketed.contains(&line)).into()
}

fn depth_after(event: &Event, brackets: usize) -> usize {
    match event {
        Event::SequenceStart(style, ..) | Event::MappingStart(style, ..) => {
            brackets + usize::from(brackets > 0 || *style == StructureStyle::Flow)
        }
        Event::SequenceEnd | Event::MappingEnd => brackets.saturating_sub(1),
        _ => brackets,
    }
}

/// Refuses what kubectl would, or would read only in part. Takes the text between two lines of `---`, which parses.
pub(super) fn check(document: &str) -> Result<(), ReadError> {
    let tabbed = document.lines().enumerate().filter(|(_, line)| line.starts_with('\t')).map(|(index, _)| index + 1);
    let mut tabbed = tabbed.peekable();
    if tabbed.peek().is_none() && !["?", "\\/", "\r", "\n..."].iter().any(|mark| document.contains(mark)) {
        return Ok(());
    }
    let refuse = |at, advice, problem| Err(ReadError::at(at, advice, problem));
    let (mut brackets, mut has_ended) = (0_usize, false);
    let mut parser = Parser::new_from_str(document);
    while let Some(Ok((event, span))) = parser.next_event() {
        let at = Position::from(&span.start);
        // Inside quotes, a tab is a space.
        let is_quoted = matches!(event, Event::Scalar(_, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted, ..));
        while let Some(line) = tabbed.next_if(|line| *line <= span.end.line()) {
            if !is_quoted || line <= at.line {
                return refuse(Position { line, column: 1 }, Advice::OddSpace, "the line starts with a tab");
            }
        }
        brackets = depth_after(&event, brackets);
        match event {
            Event::Scalar(text, ScalarStyle::Plain, ..) if brackets > 0 && text.contains('?') => {
                return refuse(at, Advice::Syntax, "between brackets, a value with a ? needs quotes");
            }
            Event::Scalar(_, ScalarStyle::DoubleQuoted, ..)
                if span.slice(document).is_some_and(|source| source.replace("\\\\", "").contains("\\/")) =>
            {
                return refuse(at, Advice::Syntax, "\\/ is not an escape that kubectl knows");
            }
            Event::DocumentEnd => has_ended = true,
            Event::DocumentStart(..) if has_ended => {
                let problem = "kubectl would drop this document: it needs a line of --- before it, ended by LF";
                return refuse(at, Advice::LineEnds, problem);
            }
            _ => {}
        }
    }
    Ok(())
}
