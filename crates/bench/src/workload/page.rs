//! `rayward ui` in Chromium: a large fleet, and a long log.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use anyhow::{Context, Result};
use rayward_testkit::{Browser, Json, Kind, Manifest, Ray};

use super::{is_running, small_job};
use crate::results::Figure;
use crate::trial::{Node, Trial, now, pause};

/// One job in so many has pods.
const RUNNING: usize = 20;
const LONGEST_TASK: &str = "return new Promise(done => {
    new PerformanceObserver(list => done(Math.max(...list.getEntries().map(it => it.duration)))).observe({type: 'longtask', buffered: true});
    setTimeout(() => done(0), 500);
})";

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn queued(name: &str) -> Manifest {
    small_job(&format!("queued-{name}")).clean_up_after(0).set("/spec/suspend", true)
}

pub fn run(trial: &mut Trial) -> Result<()> {
    let (namespaces, ray, total) = ([trial.namespace("page")?], Ray::default(), trial.sizes.large);
    let (namespace, _node) = (&*namespaces[0], Node::start(trial, &ray)?);
    trial.start_operator()?;
    let running = trial.sightings(Kind::RAY_JOB, namespace, is_running)?;
    trial.apply([(namespace, small_job("long"))])?;
    running.of(trial, "long")?;
    ray.all_drivers_print(&(format!("{:-<99}\n", "step").repeat(1_000_000) + "the last line\n"));
    trial.apply_many(&namespaces, total / RUNNING, small_job)?;
    trial.apply_many(&namespaces, total - total / RUNNING - 1, queued)?;
    running.of_all(trial, "running jobs", total / RUNNING + 1)?;
    drop(running);
    trial.wait_for_quiet()?;
    trial.stop_operator();

    let (browser, began, count) = (Browser::start(&trial.folder.join(namespace)), now(), format!("of {total}"));
    let mut server = Server(
        trial.command(&["ui", "--no-open", "-n", namespace]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?,
    );
    let address = BufReader::new(server.0.stdout.as_mut().context("it has no output")?)
        .lines()
        .next()
        .context("it has no address")??;
    let open = |url: &str, selector: &str, words: &str| {
        let began = now();
        browser.open(url);
        browser.shows(selector, words);
        now() - began
    };
    open(&address, ".pages", &count);
    trial.outcome.note(Figure::PageColdTime, now() - began);
    trial.outcome.note(Figure::PageTime, open(&address, ".pages", &count));
    let audit = trial.audit_from_now()?;
    pause(10.0);
    trial.outcome.note(Figure::PageRequests, audit.tally(None)?.values().sum::<usize>() as f64);
    let mut slowest = 0.0_f64;
    for number in 1..=10 {
        pause(fastrand::f64());
        let began = now();
        trial.apply([(namespace, queued(&number.to_string()))])?;
        browser.shows(".pages", &format!("of {}", total + number));
        slowest = slowest.max(now() - began);
    }
    trial.outcome.note(Figure::PageChangeTime, slowest);

    let (page, mut time, mut longest) = (address.replace("/?", &format!("/r/{namespace}/rayjob/long?")), 0.0, 0.0_f64);
    for query in ["", "&q=last"] {
        time += open(&(page.clone() + query), "#lines", "the last line");
        pause(5.0);
        longest = longest.max(browser.script(LONGEST_TASK).number("") as f64 / 1000.0);
    }
    trial.outcome.note(Figure::LongLogTime, time);
    trial.outcome.note(Figure::LongLogPause, longest);
    Ok(())
}
