//! What was measured. This is the format of `results.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::contender::Family;
use crate::workload::Workload;

#[derive(Debug, Serialize, Deserialize)]
pub struct Results {
    pub scale: f64,
    pub cores: usize,
    pub samples: Vec<Sample>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Sample {
    pub workload: Workload,
    pub contender: String,
    pub family: Family,
    pub run: usize,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub figures: BTreeMap<Figure, f64>,
    /// The operator's requests, by verb and resource.
    pub requests: BTreeMap<String, usize>,
}

/// `report::rows` says what each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Figure {
    K8sJobTime,
    K8sJobEnding,
    HttpTime,
    HttpEnding,
    K8sJobColdStart,
    K8sJobRetry,
    HttpColdStart,
    HttpRetry,
    UndisturbedTime,
    ExplainedTime,
    DrainedTime,
    LostTasks,
    LostTaskSeconds,
    ClustersTime,
    ClustersCpu,
    ClustersMemory,
    ClustersRequests,
    NewcomerTime,
    JobsTime,
    JobsRequests,
    RunningRequests,
    RunningCpu,
    EndingTime,
    AloneTime,
    HungDelay,
    StrangersMemory,
    LargeTime,
    LargeCpuPerTenth,
    LargeMemory,
    RestartTime,
    BareStart,
    HttpWarmStart,
    K8sJobWarmStart,
    InstalledTime,
    LargestTime,
    LargestMemory,
    WatchingCpu,
    WatchingShare,
    WatchingRequests,
    ShippingMemory,
    ShippingCpu,
    NewestRunsTime,
    PageColdTime,
    PageTime,
    PageChangeTime,
    PageRequests,
    LongLogTime,
    LongLogPause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
    pub runs: usize,
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let (least, most, runs) = (*values.first()?, *values.last()?, values.len());
        Some(Self { least, median: values[(runs - 1) / 2].midpoint(values[runs / 2]), most, runs })
    }
}

impl Outcome {
    pub fn note(&mut self, figure: Figure, value: f64) {
        self.figures.insert(figure, value);
    }
}

impl Results {
    /// Earlier results are continued, or else set aside under another name.
    pub fn open(file: &Path, scale: f64, resume: bool) -> Result<Self> {
        if file.exists() && resume {
            let earlier: Self = serde_json::from_slice(&fs::read(file)?)
                .with_context(|| format!("--resume: cannot read {}", file.display()))?;
            ensure!(earlier.scale == scale, "--resume: those results are of --scale {}", earlier.scale);
            return Ok(earlier);
        }
        if file.exists() {
            fs::rename(file, file.with_extension(format!("before-{}.json", jiff::Timestamp::now().as_second())))?;
        }
        Ok(Self { scale, cores: std::thread::available_parallelism()?.get(), samples: Vec::new() })
    }

    pub fn has(&self, workload: Workload, contender: &str, run: usize) -> bool {
        self.samples.iter().any(|it| (it.workload, &*it.contender, it.run) == (workload, contender, run))
    }

    /// By family, and then in the order in which they first ran.
    pub fn contenders(&self) -> Vec<(Family, &str)> {
        let mut all = Vec::new();
        for contender in self.samples.iter().map(|sample| (sample.family, &*sample.contender)) {
            if !all.contains(&contender) {
                all.push(contender);
            }
        }
        all.sort_by_key(|(family, _)| *family);
        all
    }

    pub fn spread(&self, contender: &str, figure: Figure) -> Option<Spread> {
        let samples = self.samples.iter().filter(|sample| sample.contender == contender);
        Spread::of(samples.filter_map(|sample| sample.outcome.figures.get(&figure).copied()).collect())
    }

    /// Of the family's first contender.
    pub fn median(&self, family: Family, figure: Figure) -> Option<f64> {
        let (_, name) = self.contenders().into_iter().find(|(of, _)| *of == family)?;
        Some(self.spread(name, figure)?.median)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_is_the_middle_value_or_halfway_between_two() {
        assert_eq!(Spread::of(vec![9.0, -1.0, 2.0]), Some(Spread { least: -1.0, median: 2.0, most: 9.0, runs: 3 }));
        assert_eq!(Spread::of(vec![4.0, 1.0, 100.0, 2.0]).unwrap().median, 3.0);
        assert_eq!(Spread::of(vec![7.0]).unwrap().median, 7.0);
        assert_eq!(Spread::of(Vec::new()), None);
    }

    #[test]
    fn earlier_results_are_resumed_at_their_own_scale_or_set_aside() {
        let folder = std::env::temp_dir().join(format!("rayward-bench-{:x}", fastrand::u64(..)));
        let file = folder.join("results.json");
        fs::create_dir(&folder).unwrap();
        let mut results = Results::open(&file, 0.5, true).unwrap();
        let mut outcome = Outcome::default();
        outcome.note(Figure::JobsTime, 4.0);
        let (workload, family) = (Workload::Jobs, Family::Rayward);
        results.samples.push(Sample { workload, contender: "new".into(), family, run: 1, outcome });
        fs::write(&file, serde_json::to_string(&results).unwrap()).unwrap();

        let resumed = Results::open(&file, 0.5, true).unwrap();
        assert_eq!((resumed.has(workload, "new", 1), resumed.has(workload, "new", 2)), (true, false));
        assert_eq!(resumed.median(family, Figure::JobsTime), Some(4.0));
        assert!(Results::open(&file, 1.0, true).unwrap_err().to_string().contains("--scale 0.5"));
        assert!(Results::open(&file, 1.0, false).unwrap().samples.is_empty());
        assert_eq!((file.exists(), fs::read_dir(&folder).unwrap().count()), (false, 1));
        fs::remove_dir_all(folder).unwrap();
    }
}
