use super::{chart, table};
use crate::contender::Family::{self, Floor, KubeRay, Rayward};
use crate::results::Figure::{self, *};
use crate::results::{Outcome, Results, Sample};
use crate::workload::Workload;

fn results(measured: &[(Family, Figure, &[f64])]) -> Results {
    let mut samples = Vec::new();
    for &(family, figure, values) in measured {
        for (run, value) in values.iter().enumerate() {
            let outcome = Outcome { figures: [(figure, *value)].into(), ..Outcome::default() };
            samples.push(Sample {
                workload: Workload::Clusters,
                contender: format!("{family:?}"),
                family,
                run,
                outcome,
            });
        }
    }
    Results { scale: 1.0, cores: 2, samples }
}

#[test]
fn the_table_holds_each_median_to_its_target_and_leaves_out_what_was_not_run() {
    let table = table(&results(&[
        (Floor, ClustersTime, &[20.0]),
        (KubeRay, ClustersCpu, &[10.0]),
        (Rayward, ClustersTime, &[21.0, 50.0, 20.0]),
        (Rayward, ClustersCpu, &[2.5]),
        (Rayward, ClustersRequests, &[4000.0]),
        (Rayward, RunningRequests, &[0.0]),
        (Rayward, LargeCpuPerTenth, &[3.0]),
        (Rayward, LargeMemory, &[201.0]),
    ]));
    let unpadded = |line: &str| line.split('|').map(str::trim).collect::<Vec<_>>().join("|");
    let lines: Vec<_> = table.lines().filter(|line| !line.starts_with("| -")).map(unpadded).collect();
    assert_eq!(
        lines,
        [
            "|Median (range)|Rayward|KubeRay|Floor|Runs|Target|Result|",
            "|500 clusters: until all are ready|21.0 s (20.0 to 50.0)||20.0 s|1 to 3|≤ 1.05× Floor|1.05×, met|",
            "|500 clusters: CPU|2.50 s|10.0 s||1|≤ 0.12× KubeRay|0.25×, **missed**|",
            "|500 clusters: requests|4000|||1|≤ 0.8× KubeRay|nothing to compare|",
            "|300 jobs running for 30 s: requests|0|||1|≤ 0|met|",
            "|5000 clusters: CPU per 500|3.00 s|||1|≤ 1.3× the smaller run|1.20×, met|",
            "|5000 clusters: peak memory|201 MB|||1|≤ 200 MB|**missed**|",
        ]
    );
    assert!(table.lines().all(|line| line.chars().count() == table.lines().next().unwrap().chars().count()));
}

#[test]
fn bars_are_to_scale_from_zero_and_names_stay_text() {
    let mut results = results(&[(KubeRay, ClustersCpu, &[12.0]), (Rayward, ClustersCpu, &[1.0, 3.0, 6.0])]);
    results.samples[0].contender = "<a&b>".into();
    let svg = chart(&results);
    for part in [r#"width="60.0""#, r#"d="M90.0 32H190.0""#, ">3.00 s<", r#"width="240.0""#, ">&lt;a&amp;b&gt;<"] {
        assert!(svg.contains(part), "{part} is not in {svg}");
    }
    assert_eq!(svg.matches("<g ").count(), 1);
}

#[test]
fn nothing_and_zero_can_be_reported() {
    assert_eq!(table(&results(&[])).lines().count(), 2);
    assert!(!chart(&results(&[])).contains("<g "));
    let zeros = results(&[(Rayward, RunningCpu, &[0.0]), (KubeRay, RunningCpu, &[0.0])]);
    assert!(!(chart(&zeros) + &table(&zeros)).contains("NaN"));
}
