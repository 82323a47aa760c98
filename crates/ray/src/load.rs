//! The text of `ray status`.
//!
//! Only autoscaler v1 offers it as JSON. Under v2, which a pod has by default, the dashboard gets the text from the
//! GCS, whether an autoscaler runs or not.

use http::Method;
use rayward_core::ray::RayError;
use rayward_core::ray_state::{Amounts, Ask, Demand, Load, Strategy};
use serde::Deserialize;

use crate::exchange::{Head, STATUS};
use crate::transport::Seldom;
use crate::{json, listing};

const ROUTE: &str = "/api/cluster_status?format=1";
const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

#[derive(Deserialize)]
struct Envelope {
    data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Data {
    cluster_status: String,
}

impl Head<'_> {
    pub async fn load(self) -> Result<Option<Load>, RayError> {
        let mut request = self.request(Method::GET, ROUTE, "")?;
        request.extensions_mut().insert(Seldom);
        self.fetch(request, STATUS, |body| Some(read(&json::parse::<Envelope>(body)?.data.cluster_status))).await
    }
}

/// `None` if it has no such sections, or a line that is not understood.
fn read(status: &str) -> Option<Load> {
    let section = |title: &str| {
        let mut lines = status.lines().skip_while(|line| line.starts_with(' ') || !line.ends_with(title));
        lines.next()?;
        Some(
            lines.map_while(|line| line.strip_prefix(' ')).filter(|line| !line.starts_with("(no ")).collect::<Vec<_>>(),
        )
    };
    let mut load = Load::default();
    for line in section("Usage:")? {
        let (resource, reserved, total) = usage(line)?;
        load.reserved.0.insert(resource.clone(), reserved);
        load.total.0.insert(resource, total);
    }
    load.demand = section("Demands:")?.into_iter().map(demand).collect::<Option<_>>()?;
    Some(load)
}

/// `1.0/4.0 CPU (0.5 used of 2.0 reserved in placement groups)`. The 1.0 includes the 0.5, and not the rest of the 2.0.
fn usage(line: &str) -> Option<(String, f64, f64)> {
    let (line, unused) = match line.strip_suffix(" reserved in placement groups)") {
        Some(line) => {
            let (line, groups) = line.rsplit_once(" (")?;
            let (used, reserved) = groups.split_once(" used of ")?;
            (line, number(reserved)? - number(used)?)
        }
        None => (line, 0.0),
    };
    let (amounts, resource) = line.split_once(' ')?;
    let (used, total) = amounts.split_once('/')?;
    Some((listing::name(resource), number(used)? + unused, number(total)?))
}

fn number(text: &str) -> Option<f64> {
    let in_unit = |(power, unit)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * 1024_f64.powi(power));
    (0..).zip(UNITS).find_map(in_unit).or_else(|| text.parse().ok()).filter(|it| it.is_finite())
}

/// `{'CPU': 1.0}: 3+ pending tasks/actors (1+ using placement groups)`, or
/// `{'CPU': 1.0} * 2, {'GPU': 1.0} * 1 (PACK): 1+ pending placement groups`.
fn demand(line: &str) -> Option<Demand> {
    let (before, what) = line.rsplit_once("+ pending ")?;
    let (ask, count) = before.rsplit_once(": ")?;
    let count = count.parse().ok()?;
    if let Some(more) = what.strip_prefix("tasks/actors") {
        let inside = more.strip_prefix(" (").and_then(|more| more.split_once('+')?.0.parse().ok());
        return Some(Demand { ask: Ask::one(dictionary(ask)?), count, in_placement_groups: inside.unwrap_or(0) });
    }
    let (bundles, strategy) = ask.strip_suffix(')')?.rsplit_once(" (")?;
    let strategy = Strategy::ALL.into_iter().find(|it| it.as_str() == strategy)?;
    let bundle = |text: &str| {
        let (amounts, count) = text.trim_end_matches(", ").rsplit_once(" * ")?;
        Some((dictionary(&format!("{{{amounts}"))?, count.parse().ok()?))
    };
    let bundles = bundles.split('{').skip(1).map(bundle).collect::<Option<_>>()?;
    Some(Demand { ask: Ask { bundles, strategy: Some(strategy) }, count, in_placement_groups: 0 })
}

fn dictionary(python: &str) -> Option<Amounts> {
    serde_json::from_str(&python.replace('\'', "\"")).ok().map(listing::amounts)
}
