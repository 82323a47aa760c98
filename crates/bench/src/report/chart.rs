//! The chart for the README: a panel of bars for each headline figure, each panel with its own scale from zero.

use super::rows::{Row, rows};
use crate::contender::Family;
use crate::results::{Figure, Results};

const HEADLINES: [Figure; 8] = [
    Figure::K8sJobTime,
    Figure::HttpTime,
    Figure::ClustersTime,
    Figure::JobsTime,
    Figure::ClustersCpu,
    Figure::ClustersMemory,
    Figure::ClustersRequests,
    Figure::RunningCpu,
];
const COLUMNS: usize = 2;
const MARGIN: usize = 20;
const PANEL_WIDTH: usize = 400;
const NAME_WIDTH: f64 = 70.0;
const LONGEST_BAR: f64 = 240.0;
const LINE: usize = 22;

pub fn chart(results: &Results) -> String {
    let rows = rows(results.scale);
    let headlines = HEADLINES.iter().filter_map(|figure| rows.iter().find(|row| row.figure == *figure));
    let panels: Vec<String> = headlines.filter_map(|row| panel(results, row)).collect();
    let panel_height = LINE * (results.contenders().len() + 2);
    let (width, height) =
        (2 * MARGIN + COLUMNS * PANEL_WIDTH, 2 * MARGIN + LINE + panels.len().div_ceil(COLUMNS) * panel_height);
    let place = |(at, panel): (usize, &String)| {
        let (x, y) = (MARGIN + at % COLUMNS * PANEL_WIDTH, MARGIN + at / COLUMNS * panel_height);
        format!("<g transform=\"translate({x} {y})\">\n{panel}</g>\n")
    };
    let panels: String = panels.iter().enumerate().map(place).collect();
    let (baseline, cores) = (height - MARGIN, results.cores);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img"
  font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>The time and cost of each operator; shorter is better</title>
<rect width="{width}" height="{height}" rx="6" fill="#fff"/>
{panels}<text x="{MARGIN}" y="{baseline}" fill="#59636e">Shorter is better. Medians on {cores} cores; a line spans the runs. The floor is the same work with no operator.</text>
</svg>
"##
    )
}

fn panel(results: &Results, row: &Row) -> Option<String> {
    let measured = |(family, name)| Some((family, name, results.spread(name, row.figure)?));
    let bars: Vec<_> = results.contenders().into_iter().filter_map(measured).collect();
    let largest = bars.iter().map(|(_, _, spread)| spread.most).reduce(f64::max)?;
    let length = |value: f64| if largest > 0.0 { value / largest * LONGEST_BAR } else { 0.0 };
    let mut svg = format!("<text y=\"14\" font-weight=\"bold\">{}</text>\n", escape(&row.title));
    for (at, (family, name, spread)) in bars.into_iter().enumerate() {
        let (top, width, label) = (LINE * (at + 1) + 2, length(spread.median), row.unit.show(spread.median));
        let (middle, baseline) = (top + 8, top + 13);
        let (from, to) = (NAME_WIDTH + length(spread.least), NAME_WIDTH + length(spread.most));
        let (name, colour, label_x) = (escape(name), colour(family), to + 6.0);
        svg += &format!(
            r##"<text y="{baseline}">{name}</text>
<rect x="{NAME_WIDTH}" y="{top}" width="{width:.1}" height="16" fill="{colour}"/>
<path d="M{from:.1} {middle}H{to:.1}" stroke="#1f2328"/>
<text x="{label_x:.1}" y="{baseline}">{label}</text>
"##
        );
    }
    Some(svg)
}

fn colour(family: Family) -> &'static str {
    match family {
        Family::Rayward => "#3b8eea",
        Family::KubeRay => "#e69f00",
        Family::Floor => "#b8c0c8",
    }
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
