//! The page of a run, a cluster, a service or a cron job.

use askama::Template;
use axum::extract::Query;
use http::HeaderMap;
use rayward_api::{AttemptStatus, RayClusterStatus};
use rayward_core::Kind;
use rayward_core::time::{self, Timestamp};

use super::app::Reading;
use super::log::{self, Excerpt};
use super::page::{self, Page, link};
use super::subject::{Found, Subject};
use crate::control::{Change, Step};
use crate::snapshot::Item;
use crate::status::summary::{Finding, Health, Node, Scene, Summary};
use crate::status::timeline::RUNNING;
use crate::status::{job, past, view};
use crate::words;

#[derive(Template)]
#[template(path = "resource.html")]
struct Resource<'a> {
    subject: &'a Subject,
    summary: &'a Summary,
    options: &'a log::Options,
    changes: Vec<Change>,
    has_head: bool,
    gaps: &'a [String],
    groups: Vec<Group>,
    /// Only in a whole page, since the log asks for itself.
    log: Option<Excerpt>,
    now: Timestamp,
}

struct Group {
    name: String,
    cluster: String,
    /// Desired, ready, pending and outdated.
    counts: [i32; 4],
}

/// One phase of the timeline. The place and the width are percentages.
struct Bar {
    phase: &'static str,
    length: String,
    place: f64,
    width: f64,
    health: Health,
}

pub async fn page(subject: Subject, Query(options): Query<log::Options>, headers: HeaderMap) -> Page {
    let (hints, now) = (subject.app.hints(&subject.client.namespace), Timestamp::now());
    let (mut summary, reading) = match &subject.found {
        Found::Live(it) => (Scene { snapshot: &it.snapshot, hints: &hints }.summarise(&it.root), Some(it)),
        Found::Past(record) => (past::read(&subject.app.history, record, &hints).await?, None),
    };
    page::hide_secrets(&mut summary, &subject.redactor());
    let is_offered = |root: &Item, change: &Change| matches!(change.step(root), Ok(Step::Patch(_) | Step::Delete));
    let has_head =
        |it: &Reading| it.snapshot.cluster_behind(&it.root).and_then(|cluster| it.snapshot.head(cluster)).is_some();
    let has_log = subject.kind == Kind::RayJob && !headers.contains_key("hx-request");
    page::render(&Resource {
        subject: &subject,
        summary: &summary,
        options: &options,
        changes: Change::ALL
            .into_iter()
            .filter(|change| reading.is_some_and(|it| is_offered(&it.root, change)))
            .collect(),
        has_head: reading.is_some_and(has_head),
        gaps: reading.map_or(&[], |it| &it.snapshot.gaps),
        groups: reading
            .filter(|_| subject.kind != Kind::RayJob && summary.pool.is_none())
            .map(groups)
            .unwrap_or_default(),
        log: if has_log { Some(log::first_excerpt(&subject, &options).await) } else { None },
        now,
    })
}

fn groups(reading: &Reading) -> Vec<Group> {
    let clusters = reading.snapshot.items().filter(|item| item.kind() == Kind::RayCluster);
    let of = |cluster: &Item| {
        let (groups, cluster) = (cluster.status::<RayClusterStatus>().added.worker_groups, cluster.name().to_owned());
        groups.into_iter().map(move |it| Group {
            name: it.name,
            cluster: cluster.clone(),
            counts: [it.desired, it.ready, it.pending, it.outdated],
        })
    };
    clusters.flat_map(of).collect()
}

impl Resource<'_> {
    fn age(&self) -> String {
        words::duration(time::between(self.summary.created, self.now))
    }

    fn bars(&self) -> Vec<Bar> {
        let spans = &self.summary.timeline;
        let (Some(first), Some(last)) = (spans.first(), spans.last()) else { return Vec::new() };
        let total = time::between(first.start, last.end).as_secs_f64().max(1.0);
        let share = |length: std::time::Duration| (990.0 * length.as_secs_f64() / total).round() / 10.0;
        let shown = spans.iter().filter(|span| span.end > span.start || *span == last);
        shown
            .map(|span| Bar {
                phase: span.phase,
                length: words::duration(span.length()),
                place: share(time::between(first.start, span.start)),
                width: share(span.length()).max(1.0),
                health: match self.summary.health {
                    health @ (Health::Blocked | Health::Failed) if span == last => health,
                    _ if span.phase == RUNNING => Health::Healthy,
                    _ => Health::Working,
                },
            })
            .collect()
    }

    /// A node of the tree, and all below it, each with its depth.
    fn flatten<'n>(&self, node: &'n Node) -> Vec<(usize, &'n Node)> {
        let below = node.children.iter().flat_map(|child| self.flatten(child)).map(|(depth, it)| (depth + 1, it));
        [(0, node)].into_iter().chain(below).collect()
    }

    /// The clusters of an upgrade stand side by side.
    fn trees(&self) -> Vec<Vec<(usize, &Node)>> {
        let trees = self.summary.children.iter().map(|node| self.flatten(node));
        let trees = if self.subject.kind == Kind::RayService {
            trees.collect()
        } else {
            vec![trees.flatten().collect::<Vec<_>>()]
        };
        trees.into_iter().filter(|tree: &Vec<_>| !tree.is_empty()).collect()
    }

    fn link_to(&self, node: &Node) -> Option<String> {
        node.role.starts_with("Ray").then(|| page::path(&self.summary.namespace, &node.role, &node.name))
    }

    /// The words, and a command to copy if there is one.
    fn advice<'f>(&self, finding: &'f Finding) -> (&'f str, &'f str) {
        finding.advice.split_once('\n').unwrap_or((&finding.advice, ""))
    }

    fn length(&self, attempt: &AttemptStatus) -> String {
        words::duration(time::between(attempt.start_time, attempt.end_time.unwrap_or(self.now)))
    }

    fn failure<'f>(&self, attempt: &'f AttemptStatus) -> &'f str {
        job::without_log(&attempt.message)
            .lines()
            .next()
            .filter(|_| view::outcome(attempt).0 == Health::Failed)
            .unwrap_or_default()
    }

    fn all_runs(&self) -> String {
        link("/history", &[("namespace", &self.summary.namespace), ("name", &self.summary.name)])
    }

    fn may_change(&self) -> bool {
        matches!(&self.subject.found, Found::Past(record) if !record.run.state.is_over()) || self.summary.past.is_none()
    }
}
