//! Tells the history store what a pool's copies hold while they wait. A pool has one record for each day.

use std::time::Duration;

use crate::history::{FORMAT, Figures, HistoryCall, Keep, LogSource, Record, Run, State, Timeline};
use crate::{Kind, Options, Pass, Timestamp, hash, time};

const DAY: i64 = 24 * 3600;
const POLL: Duration = Duration::from_secs(10);

pub fn keep(pass: &mut Pass, options: &Options) {
    let (meta, day) = (&pass.resource.meta, pass.now().as_second() / DAY);
    let midnight = Timestamp::from_second(day * DAY).unwrap_or_default();
    pass.reached(time::after(midnight, time::seconds(DAY)));
    let mut holds = Figures::default();
    for copy in pass.owned(Kind::RayCluster) {
        for pod in pass.pods_of(&copy.meta.name).into_iter().filter(|pod| pod.node.is_some() && !pod.is_finished()) {
            let (gpus, cpus) = (f64::from(pod.gpus), f64::from(pod.millicpus) / 1000.0);
            holds += Figures { gpus_held: gpus, gpus_idle: gpus, cpus_held: cpus, cpus_idle: cpus };
        }
    }
    let run = Run {
        version: FORMAT,
        id: format!("{:012x}", hash::of(&[meta.uid.as_bytes(), &day.to_be_bytes()]) >> 16),
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        pool: meta.name.clone(),
        uid: meta.uid.clone(),
        user: options.user.clone(),
        labels: meta.labels.clone(),
        state: State::Running,
        timeline: Timeline { created: meta.created, began: midnight.max(meta.created), ..Timeline::default() },
        ..Run::default()
    };
    let (record, spec, annotations) = (Record { run, holds, ..Record::default() }, "{}".into(), [].into());
    let keep = Keep {
        record,
        spec,
        cluster_spec: None,
        hidden_lines: 0,
        annotations,
        log: LogSource::Nowhere,
        is_last: false,
    };
    pass.ask_history("pool", HistoryCall::Keep(keep.into()), "", Some(POLL));
}
