//! Aligned columns, as kubectl prints them.

use crate::{Line, Tone};

const GAP: usize = 2;
/// The last column gets this much even if the line then wraps.
const NARROWEST: usize = 24;

#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<Line>>,
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self { rows: vec![headings.iter().map(|it| Tone::Dim.of(it)).collect()] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Line>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// The last column is cut to fit `width`, if there is one. A column with nothing in it takes no room.
    pub fn lines(self, width: Option<usize>) -> Vec<Line> {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column: usize| self.rows.iter().filter_map(|row| row.get(column)).map(Line::width).max();
        let widths: Vec<usize> = (0..columns).map(|column| widest(column).unwrap_or(0)).collect();
        let add = |line: Line, (column, cell): (usize, Line)| match (widths[column], width) {
            (0, _) => line,
            (_, Some(width)) if column + 1 == columns => {
                let room = width.saturating_sub(line.width()).max(NARROWEST);
                line.then(cell.cut(room))
            }
            _ if column + 1 == columns => line.then(cell),
            (width, _) => line.then(cell.padded(width + GAP)),
        };
        self.rows.into_iter().map(|row| row.into_iter().enumerate().fold(Line::default(), add)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::render;

    #[test]
    fn columns_line_up_and_the_last_is_cut() {
        let mut table = Table::new(&["NAME", "", "WHY"]);
        table.row([Tone::Bad.of("日本語"), "".into(), "x".repeat(40).into()]);
        assert_eq!(render(&table.lines(Some(34)), false), format!("NAME    WHY\n日本語  {}…\n", "x".repeat(25)));
    }
}
