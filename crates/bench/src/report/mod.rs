//! The results for people to read.

mod chart;
mod rows;
#[cfg(test)]
mod tests;

pub use self::chart::chart;
use self::rows::{Unit, rows};
use crate::results::{Outcome, Results, Spread};

/// Markdown, padded so that it also reads well in a terminal.
pub fn table(results: &Results) -> String {
    let names: Vec<&str> = results.contenders().into_iter().map(|(_, name)| name).collect();
    let mut lines: Vec<Vec<String>> = vec![
        ["Median (range)"].iter().chain(&names).chain(&["Runs", "Target", "Result"]).map(|it| it.to_string()).collect(),
    ];
    for row in rows(results.scale) {
        let spreads: Vec<_> = names.iter().map(|name| results.spread(name, row.figure)).collect();
        let runs = spreads.iter().flatten().map(|spread| spread.runs);
        let Some((fewest, most)) = runs.clone().min().zip(runs.max()) else { continue };
        let runs = if fewest == most { most.to_string() } else { format!("{fewest} to {most}") };
        let cells = spreads.iter().map(|spread| spread.map(|spread| cell(spread, row.unit)).unwrap_or_default());
        let (target, verdict) = row.verdict(results);
        lines.push([row.title.clone()].into_iter().chain(cells).chain([runs, target, verdict]).collect());
    }
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..lines[0].len()).map(width).collect();
    lines.insert(1, widths.iter().map(|width| "-".repeat(*width)).collect());
    let pad = |(cell, width): (&String, &usize)| format!("| {cell:width$} ");
    lines.iter().map(|line| line.iter().zip(&widths).map(pad).collect::<String>() + "|\n").collect()
}

fn cell(spread: Spread, unit: Unit) -> String {
    let (least, most) = (unit.number(spread.least), unit.number(spread.most));
    let range = if least == most { String::new() } else { format!(" ({least} to {most})") };
    unit.show(spread.median) + &range
}

/// One trial's figures.
pub fn progress(outcome: &Outcome, scale: f64) -> String {
    let line =
        |row: rows::Row| Some(format!("  {}: {}\n", row.title, row.unit.show(*outcome.figures.get(&row.figure)?)));
    let requests = outcome.requests.iter().map(|(what, count)| format!("    {count:6} {what}\n"));
    rows(scale).into_iter().filter_map(line).chain(requests).collect()
}
