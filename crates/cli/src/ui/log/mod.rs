//! A run's log. The browser gets only its end or what a search finds, so no log is too large for a tab.

mod source;

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use askama::Template;
use axum::body::Body;
use axum::extract::Query;
use axum::response::IntoResponse;
use futures::TryStreamExt;
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use rayward_core::text;
use regex::RegexBuilder;
use serde::Deserialize;

use self::source::{Pieces, Source};
use super::page::{self, Page, Problem};
use super::subject::Subject;
use crate::text::{is_control, without_sequences};

const LINES: usize = 1000;
const LONGEST_LINE: usize = 2000;
/// The rest of the page does not wait longer for it.
const FIRST_WAIT: Duration = Duration::from_millis(700);

/// As in the address.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Options {
    pub q: String,
    /// `off`, or anything else.
    pub follow: String,
}

#[derive(Default, Template)]
#[template(path = "log.html")]
pub struct Excerpt {
    text: String,
    note: String,
    /// The address of the next excerpt, and when to ask for it, in htmx's words.
    next: Option<(String, &'static str)>,
}

impl Options {
    pub fn follows(&self) -> bool {
        self.follow != "off"
    }

    fn link(&self, subject: &Subject) -> String {
        subject.link("/log", &[("q", &self.q), ("follow", &self.follow)])
    }
}

pub async fn part(subject: Subject, Query(options): Query<Options>) -> Page {
    page::render(&excerpt(&subject, &options).await)
}

pub async fn download(subject: Subject) -> Result<impl IntoResponse, Problem> {
    let pieces = source::open(&subject, None).await?.pieces;
    // The name is one that Kubernetes allows.
    let headers = [
        (CONTENT_TYPE, "text/plain; charset=utf-8".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{}.log\"", subject.name)),
    ];
    Ok((headers, Body::from_stream(pieces)))
}

pub async fn first_excerpt(subject: &Subject, options: &Options) -> Excerpt {
    let loading = |_| Excerpt {
        note: "Loading the log…".into(),
        next: Some((options.link(subject), "load")),
        ..Excerpt::default()
    };
    tokio::time::timeout(FIRST_WAIT, excerpt(subject, options)).await.unwrap_or_else(loading)
}

async fn excerpt(subject: &Subject, options: &Options) -> Excerpt {
    let read = async {
        let Source { pieces, note, may_grow } =
            source::open(subject, options.q.is_empty().then_some(LINES + 1)).await?;
        let (text, extent) = if options.q.is_empty() { end(pieces).await? } else { search(pieces, &options.q).await? };
        anyhow::Ok((text, format!("{note} {extent}").trim().to_owned(), may_grow))
    };
    let (text, note, may_grow) = read.await.unwrap_or_else(|error| (String::new(), format!("{error:#}"), true));
    // A search reads all of it, so it is not repeated.
    let is_followed = may_grow && options.follows() && options.q.is_empty();
    Excerpt { text, note, next: is_followed.then(|| (options.link(subject), "every 2s")) }
}

async fn end(mut pieces: Pieces) -> Result<(String, String)> {
    let (mut lines, mut is_cut) = (VecDeque::new(), false);
    while let Some(piece) = pieces.try_next().await? {
        lines.extend(
            String::from_utf8_lossy(&piece)
                .lines()
                .rev()
                .take(LINES + 1)
                .map(shown)
                .collect::<Vec<_>>()
                .into_iter()
                .rev(),
        );
        is_cut |= lines.drain(..lines.len().saturating_sub(LINES)).len() > 0;
    }
    let extent = if is_cut { "These are the last 1,000 lines. Search or download it for the rest." } else { "" };
    Ok((lines.make_contiguous().join("\n"), extent.into()))
}

async fn search(mut pieces: Pieces, words: &str) -> Result<(String, String)> {
    let pattern = RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build()?;
    let (mut found, mut number) = (Vec::new(), 0_u64);
    while found.len() <= LINES
        && let Some(piece) = pieces.try_next().await?
    {
        for line in String::from_utf8_lossy(&piece).lines() {
            number += 1;
            if let Some(place) = pattern.find(line) {
                // What was searched for must show, however long its line.
                let start = if place.end() > LONGEST_LINE {
                    line.floor_char_boundary(place.start().saturating_sub(80))
                } else {
                    0
                };
                found.push(format!("{number:>7}  {}", shown(&line[start..])));
            }
        }
        // The server has one thread.
        tokio::task::yield_now().await;
    }
    let extent = match found.len() {
        0 => "No line has that.".to_owned(),
        1 => "1 line has that.".to_owned(),
        count @ ..=LINES => format!("{count} lines have that."),
        _ => "These are the first 1,000 lines that have that.".to_owned(),
    };
    found.truncate(LINES);
    Ok((found.join("\n"), extent))
}

fn shown(line: &str) -> String {
    text::head(&without_sequences(line), LONGEST_LINE).replace(|it| it != '\t' && is_control(it), "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};
    use rayward_history::redact::Redactor;

    use super::*;

    #[tokio::test]
    async fn a_long_log_gives_its_end_or_what_is_found_however_it_arrives() {
        let log: String = (1..=3000).map(|number| format!("\x1b[32mStep\x1b[0m {number}.\n")).collect();
        let log = log + &"é".repeat(9000) + " needle \x1b[36mpassword\x1b[0m=\x1b[35mhush\x1b[0m";
        for size in [7, 4096, usize::MAX] {
            let chunks = || Vec::from_iter(log.as_bytes().chunks(size).map(|it| Ok(it.to_vec().into())));
            let pieces = || source::by_lines(stream::iter(chunks()).boxed(), Redactor::default());
            let (text, extent) = end(pieces()).await.unwrap();
            assert!(text.starts_with("Step 2002.\n") && text.len() < 20_000 && extent.contains("last 1,000"));
            assert_eq!(search(pieces(), " 299.").await.unwrap().0, "    299  Step 299.");
            assert!(search(pieces(), "NEEDLE").await.unwrap().0.ends_with("é needle password=****"));
            assert_eq!(search(pieces(), "step").await.unwrap().0.lines().count(), LINES);
        }
    }
}
